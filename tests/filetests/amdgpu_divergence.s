	.amdgcn_target "amdgcn-amd-amdhsa--gfx1030"
	.amdhsa_code_object_version 6

	.section .text,"ax",@progbits
	.p2align 2
	.globl sides
	.type sides,@function
sides:
.L0_0:
	s_waitcnt vmcnt(0) lgkmcnt(0)
	v_cmp_gt_u32_e32 vcc_lo, 7, v2
	s_and_saveexec_b32 s91, vcc_lo
	s_cbranch_execz .L0_6
.L0_3:
	s_cmp_eq_u32 s16, 0
	s_cbranch_scc1 .L0_5
.L0_4:
	global_load_dword v2, v[0:1], off
.L0_6:
	s_andn2_b32 exec_lo, s91, vcc_lo
	s_cbranch_execz .L0_9
.L0_8:
	s_waitcnt vmcnt(0)
	global_store_dword v[0:1], v2, off
.L0_9:
	s_mov_b32 exec_lo, s91
	s_waitcnt vmcnt(0)
	v_mov_b32_e32 v0, v2
	s_setpc_b64 s[30:31]
.L0_5:
	v_mov_b32_e32 v2, 1
	s_branch .L0_6
	.size sides, .-sides

	.p2align 2
	.globl escape
	.type escape,@function
escape:
.L1_0:
	s_waitcnt vmcnt(0) lgkmcnt(0)
	s_mov_b32 s91, exec_lo
	s_mov_b32 s4, 0
.L1_1:
	global_load_dword v2, v[0:1], off
	s_add_i32 s4, s4, 1
	v_add_co_u32 v0, vcc_lo, v0, 4
	v_add_co_ci_u32_e32 v1, vcc_lo, 0, v1, vcc_lo
	s_waitcnt vmcnt(0)
	v_cmp_eq_u32_e32 vcc_lo, 0, v2
	v_mov_b32_e32 v2, s4
	s_andn2_b32 exec_lo, exec_lo, vcc_lo
	s_cbranch_execnz .L1_1
.L1_5:
	s_mov_b32 exec_lo, s91
	v_mov_b32_e32 v0, v2
	s_setpc_b64 s[30:31]
	.size escape, .-escape

	.p2align 2
	.globl irreducible
	.type irreducible,@function
irreducible:
.L2_0:
	s_waitcnt vmcnt(0) lgkmcnt(0)
	v_and_b32_e32 v3, 1, v2
	v_cmp_ne_u32_e32 vcc_lo, 0, v3
	v_mov_b32_e32 v3, 0
	s_mov_b32 s91, exec_lo
.L2_1:
	s_andn2_b32 exec_lo, s91, vcc_lo
	v_mov_b32_e32 v3, 1
.L2_2:
	s_mov_b32 exec_lo, s91
.L2_3:
	v_cmp_eq_u32_e32 vcc_lo, 1, v3
	s_mov_b32 s89, 0
	s_and_saveexec_b32 s90, vcc_lo
	s_cbranch_execz .L2_8
.L2_6:
	global_store_dword v[0:1], v2, off
	s_waitcnt_vscnt null, 0
.L2_7:
	v_mov_b32_e32 v3, 0
	s_or_b32 s89, s89, exec_lo
.L2_8:
	s_andn2_b32 exec_lo, s90, vcc_lo
	s_cbranch_execz .L2_11
.L2_10:
	global_load_dword v3, v[0:1], off glc dlc
	s_waitcnt vmcnt(0)
	v_cmp_eq_u32_e32 vcc_lo, 0, v3
	v_mov_b32_e32 v3, 1
	s_andn2_b32 vcc_lo, exec_lo, vcc_lo
	s_or_b32 s89, s89, vcc_lo
.L2_11:
	s_mov_b32 exec_lo, s89
	s_cbranch_execnz .L2_3
.L2_14:
	s_mov_b32 exec_lo, s91
	s_setpc_b64 s[30:31]
	.size irreducible, .-irreducible

	.p2align 2
	.fill 128, 4, 0xbf9f0000

	.section .note,"a",@note
	.p2align 2
	.amdgpu_metadata
---
amdhsa.kernels: []
amdhsa.target: !str "amdgcn-amd-amdhsa--gfx1030"
amdhsa.version:
  - 1
  - 2
...
	.end_amdgpu_metadata

	.section ".note.GNU-stack","",@progbits
