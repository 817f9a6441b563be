	.amdgcn_target "amdgcn-amd-amdhsa--gfx1100"
	.amdhsa_code_object_version 6

	.section .text,"ax",@progbits
	.p2align 2
	.type pick,@function
pick:
.L1_0:
	s_waitcnt vmcnt(0) lgkmcnt(0)
	v_lshlrev_b32_e32 v1, 2, v0
	ds_load_b128 v[1:4], v1
	s_waitcnt lgkmcnt(0)
	scratch_store_b128 off, v[1:4], s32
	s_add_i32 s0, s32, 0
	v_lshl_add_u32 v0, v0, 2, s0
	scratch_load_b32 v0, v0, off glc dlc
	s_waitcnt vmcnt(0)
	s_setpc_b64 s[30:31]
	.size pick, .-pick

	.p2align 8
	.globl kernel
	.type kernel,@function
kernel:
.L2_0:
	s_mov_b32 s32, 0
	s_clause 1
	s_load_b64 s[8:9], s[4:5], 0
	s_load_b32 s16, s[4:5], 8
	s_waitcnt lgkmcnt(0)
	s_and_b32 s16, s16, 0xffff
	v_mov_b32_e32 v1, s16
	v_mov_b32_e32 v31, v0
	v_mov_b32_e32 v0, v1
	s_mov_b32 s12, s13
	s_mov_b32 s4, s0
	s_mov_b32 s5, s1
	s_mov_b32 s10, s6
	s_mov_b32 s11, s7
	s_mov_b32 s13, s14
	s_mov_b32 s6, s2
	s_mov_b32 s7, s3
	s_mov_b32 s14, s15
	s_getpc_b64 s[30:31]
	s_add_u32 s30, s30, pick@rel32@lo+4
	s_addc_u32 s31, s31, pick@rel32@hi+12
	s_swappc_b64 s[30:31], s[30:31]
	v_mov_b32_e32 v1, 0
	global_store_b32 v1, v0, s[8:9]
	s_endpgm
	.size kernel, .-kernel

	.p2align 2
	.globl checked
	.type checked,@function
checked:
.L3_0:
	s_waitcnt vmcnt(0) lgkmcnt(0)
	s_cmp_eq_u32 s0, 0
	s_cbranch_scc1 .L3_1
.L3_2:
	s_cmp_eq_u32 s1, 0
	s_cbranch_scc1 .L3_3
.L3_4:
	v_mov_b32_e32 v0, s1
	s_setpc_b64 s[30:31]
.L3_1:
	s_trap 2
	s_sendmsg_rtn_b32 s92, sendmsg(MSG_RTN_GET_DOORBELL)
	s_waitcnt lgkmcnt(0)
	s_and_b32 s92, s92, 0x3ff
	s_or_b32 m0, s92, 0x400
	s_sendmsg 1
.L3_at32:
	s_sethalt 5
	s_branch .L3_at32
.L3_3:
	s_trap 2
	s_sendmsg_rtn_b32 s92, sendmsg(MSG_RTN_GET_DOORBELL)
	s_waitcnt lgkmcnt(0)
	s_and_b32 s92, s92, 0x3ff
	s_or_b32 m0, s92, 0x400
	s_sendmsg 1
.L3_at73:
	s_sethalt 5
	s_branch .L3_at73
	.size checked, .-checked

	.p2align 2
	.fill 128, 4, 0xbf9f0000

	.section .rodata,"a",@progbits
	.p2align 6
	.amdhsa_kernel kernel
		.amdhsa_group_segment_fixed_size 256
		.amdhsa_private_segment_fixed_size 16
		.amdhsa_kernarg_size 12
		.amdhsa_user_sgpr_count 13
		.amdhsa_user_sgpr_dispatch_ptr 1
		.amdhsa_user_sgpr_queue_ptr 1
		.amdhsa_user_sgpr_kernarg_segment_ptr 1
		.amdhsa_user_sgpr_dispatch_id 1
		.amdhsa_enable_private_segment 1
		.amdhsa_system_sgpr_workgroup_id_x 1
		.amdhsa_system_sgpr_workgroup_id_y 1
		.amdhsa_system_sgpr_workgroup_id_z 1
		.amdhsa_system_vgpr_workitem_id 2
		.amdhsa_wavefront_size32 1
		.amdhsa_uses_dynamic_stack 0
		.amdhsa_next_free_vgpr 32
		.amdhsa_next_free_sgpr 32
		.amdhsa_float_denorm_mode_32 3
		.amdhsa_float_denorm_mode_16_64 3
		.amdhsa_dx10_clamp 1
		.amdhsa_ieee_mode 1
		.amdhsa_workgroup_processor_mode 1
		.amdhsa_memory_ordered 1
		.amdhsa_forward_progress 1
	.end_amdhsa_kernel

	.section .note,"a",@note
	.p2align 2
	.amdgpu_metadata
---
amdhsa.kernels:
  - .args:
      - .address_space: global
        .offset: 0
        .size: 8
        .value_kind: global_buffer
      - .offset: 8
        .size: 2
        .value_kind: by_value
    .group_segment_fixed_size: 256
    .kernarg_segment_align: 8
    .kernarg_segment_size: 12
    .max_flat_workgroup_size: 1024
    .name: !str "kernel"
    .private_segment_fixed_size: 16
    .sgpr_count: 34
    .sgpr_spill_count: 0
    .symbol: !str "kernel.kd"
    .uses_dynamic_stack: false
    .vgpr_count: 32
    .vgpr_spill_count: 0
    .wavefront_size: 32
    .workgroup_processor_mode: 1
amdhsa.target: !str "amdgcn-amd-amdhsa--gfx1100"
amdhsa.version:
  - 1
  - 2
...
	.end_amdgpu_metadata

	.section ".note.GNU-stack","",@progbits
