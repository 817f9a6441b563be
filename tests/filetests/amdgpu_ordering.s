	.amdgcn_target "amdgcn-amd-amdhsa--gfx1030"
	.amdhsa_code_object_version 6

	.section .text,"ax",@progbits
	.p2align 2
	.globl acquire
	.type acquire,@function
acquire:
.L0_0:
	s_waitcnt vmcnt(0) lgkmcnt(0)
	global_load_dword v0, v[0:1], off glc dlc
	s_waitcnt vmcnt(0)
	s_waitcnt_vscnt null, 0
	buffer_gl1_inv
	buffer_gl0_inv
	global_load_dword v1, v[2:3], off
	s_waitcnt vmcnt(0)
	v_add_nc_u32_e32 v0, v0, v1
	s_setpc_b64 s[30:31]
	.size acquire, .-acquire

	.p2align 2
	.globl release
	.type release,@function
release:
.L1_0:
	s_waitcnt vmcnt(0) lgkmcnt(0)
	global_store_dword v[2:3], v4, off
	s_waitcnt_vscnt null, 0
	v_mov_b32_e32 v2, 1
	global_store_dword v[0:1], v2, off
	s_setpc_b64 s[30:31]
	.size release, .-release

	.p2align 2
	.globl barrier
	.type barrier,@function
barrier:
.L2_0:
	s_waitcnt vmcnt(0) lgkmcnt(0)
	ds_write_b32 v0, v2
	s_waitcnt lgkmcnt(0)
	s_waitcnt_vscnt null, 0
	s_barrier
	buffer_gl0_inv
	ds_read_b32 v0, v1
	s_waitcnt lgkmcnt(0)
	s_setpc_b64 s[30:31]
	.size barrier, .-barrier

	.p2align 2
	.globl update
	.type update,@function
update:
.L3_0:
	s_waitcnt vmcnt(0) lgkmcnt(0)
	s_waitcnt_vscnt null, 0
	v_mov_b32_e32 v2, 1
	flat_atomic_add v0, v[0:1], v2 glc
	s_waitcnt vmcnt(0) lgkmcnt(0)
	buffer_gl1_inv
	buffer_gl0_inv
	s_setpc_b64 s[30:31]
	.size update, .-update

	.p2align 2
	.globl counted
	.type counted,@function
counted:
.L4_0:
	s_waitcnt vmcnt(0) lgkmcnt(0)
	s_clause 1
	global_load_dword v0, v[0:1], off
	global_load_dword v1, v[2:3], off
	s_waitcnt vmcnt(1)
	v_mul_f32_e32 v0, v0, v0
	s_waitcnt vmcnt(0)
	v_add_f32_e32 v0, v0, v1
	s_setpc_b64 s[30:31]
	.size counted, .-counted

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
