	.amdgcn_target "amdgcn-amd-amdhsa--gfx1030"
	.amdhsa_code_object_version 6

	.section .text,"ax",@progbits
	.p2align 2
	.globl sources
	.type sources,@function
sources:
.L0_0:
	s_waitcnt vmcnt(0) lgkmcnt(0)
	v_sub_nc_u32_sdwa v0, v0, sext(v1) dst_sel:DWORD dst_unused:UNUSED_PAD src0_sel:BYTE_3 src1_sel:WORD_1
	s_setpc_b64 s[30:31]
	.size sources, .-sources

	.p2align 2
	.globl result
	.type result,@function
result:
.L1_0:
	s_waitcnt vmcnt(0) lgkmcnt(0)
	v_min_u32_sdwa v0, v0, v1 dst_sel:WORD_1 dst_unused:UNUSED_PAD src0_sel:DWORD src1_sel:DWORD
	s_setpc_b64 s[30:31]
	.size result, .-result

	.p2align 2
	.globl shift_of_two_constants
	.type shift_of_two_constants,@function
shift_of_two_constants:
.L2_0:
	s_waitcnt vmcnt(0) lgkmcnt(0)
	v_sub_nc_u32_e32 v0, 0x1234, v0
	s_setpc_b64 s[30:31]
	.size shift_of_two_constants, .-shift_of_two_constants

	.p2align 2
	.globl vector_shift_of_two_constants
	.type vector_shift_of_two_constants,@function
vector_shift_of_two_constants:
.L3_0:
	s_waitcnt vmcnt(0) lgkmcnt(0)
	v_bfe_u32 v1, 0x12345678, 16, 16
	v_sub_nc_u32_e32 v0, v1, v0
	s_setpc_b64 s[30:31]
	.size vector_shift_of_two_constants, .-vector_shift_of_two_constants

	.p2align 2
	.globl part_of_inline_constant
	.type part_of_inline_constant,@function
part_of_inline_constant:
.L4_0:
	s_waitcnt vmcnt(0) lgkmcnt(0)
	v_sub_nc_u32_sdwa v0, -3, v0 dst_sel:DWORD dst_unused:UNUSED_PAD src0_sel:BYTE_1 src1_sel:DWORD
	s_setpc_b64 s[30:31]
	.size part_of_inline_constant, .-part_of_inline_constant

	.p2align 2
	.globl beside_a_literal
	.type beside_a_literal,@function
beside_a_literal:
.L5_0:
	s_waitcnt vmcnt(0) lgkmcnt(0)
	v_lshrrev_b32_e32 v0, 24, v0
	v_sub_nc_u32_e32 v0, 0x3e8, v0
	s_setpc_b64 s[30:31]
	.size beside_a_literal, .-beside_a_literal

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
