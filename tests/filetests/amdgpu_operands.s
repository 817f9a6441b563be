	.amdgcn_target "amdgcn-amd-amdhsa--gfx1100"
	.amdhsa_code_object_version 6

	.section .text,"ax",@progbits
	.p2align 2
	.globl one_literal
	.type one_literal,@function
one_literal:
.L0_0:
	s_waitcnt vmcnt(0) lgkmcnt(0)
	v_mov_b32_e32 v1, 0x40a00000
	v_fmamk_f32 v0, v0, 0x40400000, v1
	s_setpc_b64 s[30:31]
	.size one_literal, .-one_literal

	.p2align 2
	.globl literal_and_inline
	.type literal_and_inline,@function
literal_and_inline:
.L1_0:
	s_waitcnt vmcnt(0) lgkmcnt(0)
	v_fma_f32 v0, v0, 0x40400000, 1.0
	s_setpc_b64 s[30:31]
	.size literal_and_inline, .-literal_and_inline

	.p2align 2
	.globl two_scalars
	.type two_scalars,@function
two_scalars:
.L2_0:
	s_waitcnt vmcnt(0) lgkmcnt(0)
	v_mov_b32_e32 v0, s2
	v_fma_f32 v0, s0, s1, v0
	s_setpc_b64 s[30:31]
	.size two_scalars, .-two_scalars

	.p2align 2
	.globl one_scalar
	.type one_scalar,@function
one_scalar:
.L3_0:
	s_waitcnt vmcnt(0) lgkmcnt(0)
	v_lshlrev_b64 v[0:1], v0, s[0:1]
	s_setpc_b64 s[30:31]
	.size one_scalar, .-one_scalar

	.p2align 2
	.globl signs
	.type signs,@function
signs:
.L4_0:
	s_waitcnt vmcnt(0) lgkmcnt(0)
	v_mul_f64 v[0:1], -|v[0:1]|, v[2:3]
	v_add_f64 v[0:1], -v[0:1], 0x40590000
	s_setpc_b64 s[30:31]
	.size signs, .-signs

	.p2align 2
	.globl reversed
	.type reversed,@function
reversed:
.L5_0:
	s_waitcnt vmcnt(0) lgkmcnt(0)
	v_subrev_nc_u32_e32 v0, s0, v0
	s_setpc_b64 s[30:31]
	.size reversed, .-reversed

	.p2align 2
	.fill 128, 4, 0xbf9f0000

	.section .note,"a",@note
	.p2align 2
	.amdgpu_metadata
---
amdhsa.kernels: []
amdhsa.target: !str "amdgcn-amd-amdhsa--gfx1100"
amdhsa.version:
  - 1
  - 2
...
	.end_amdgpu_metadata

	.section ".note.GNU-stack","",@progbits
