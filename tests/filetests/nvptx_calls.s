.version 8.0
.target sm_90
.address_size 64

.extern .func (.param .b32 $L__result0) binary(.param .b64 $L__param0,
	.param .b64 $L__param1);
.extern .func variadic(.param .b32 $L__param0,
	.param .b64 $L__param1);
.extern .func stop() .noreturn;

.visible .func (.param .b32 $L__result0) scalars(.param .b32 $L__param0,
	.param .align 2 .b8 $L__param1[2],
	.param .align 16 .b8 $L__param2[16],
	.param .align 8 .b8 $L__param3[16],
	.param .align 1 .b8 $L__param4[1])
{
	.reg .b16 %rs<3>;
	.reg .b32 %r<3>;
	.reg .b64 %rd<6>;
	.local .align 16 .b8 $L__slot0[48];
	ld.param.b32 %r1, [$L__param0];
	cvt.u16.u32 %rs1, %r1;
	ld.param.b16 %rs2, [$L__param1];
	ld.param.b64 %rd1, [$L__param2];
	ld.param.b64 %rd2, [$L__param2+8];
	ld.param.b64 %rd3, [$L__param3+8];
	mov.u64 %rd4, $L__slot0;
	st.local.b8 [%rd4+0], %rs1;
	st.local.b64 [%rd4+8], %rd3;
	st.local.b16 [%rd4+16], %rs2;
	st.local.v2.b64 [%rd4+32], {%rd1, %rd2};
	{
	.param .b32 $L__arg0;
	.param .b64 $L__arg1;
	st.param.b32 [$L__arg0], 1;
	cvta.local.u64 %rd5, %rd4;
	st.param.b64 [$L__arg1], %rd5;
	call.uni variadic, ($L__arg0, $L__arg1);
	}
	cvt.s32.s16 %r2, %rs1;
	st.param.b32 [$L__result0], %r2;
	ret;
}

.visible .func (.param .b32 $L__result0) only_reads(.param .align 4 .b8 $L__param0[16])
{
	.reg .b32 %r<2>;
	ld.param.b32 %r1, [$L__param0+8];
	st.param.b32 [$L__result0], %r1;
	ret;
}

.visible .func indirect(.param .b64 $L__param0,
	.param .b32 $L__param1)
{
	.reg .b32 %r<4>;
	.reg .b64 %rd<6>;
	.local .align 4 .b8 $L__slot0[8];
	ld.param.b64 %rd1, [$L__param0];
	ld.param.b32 %r1, [$L__param1];
	cvt.u64.u32 %rd2, %r1;
	alloca.u64 %rd3, %rd2, 16;
	cvta.local.u64 %rd4, %rd3;
	mov.u64 %rd5, $L__slot0;
	st.local.b32 [%rd5+0], %r1;
	ld.local.b32 %r2, [%rd5+0];
	ld.local.b32 %r3, [%rd5+4];
	{
	.param .b64 $L__arg0;
	.param .align 4 .b8 $L__arg1[8];
	.param .align 4 .b8 $L__returned0[8];
	st.param.b64 [$L__arg0], %rd4;
	st.param.b32 [$L__arg1], %r2;
	st.param.b32 [$L__arg1+4], %r3;
	$L__prototype0: .callprototype (.param .align 4 .b8 _[8]) _(.param .b64 _, .param .align 4 .b8 _[8]);
	call ($L__returned0), %rd1, ($L__arg0, $L__arg1), $L__prototype0;
	}
	{
	call.uni stop, ();
	}
	exit;
}

.visible .func mismatched()
{
	.reg .b64 %rd<2>;
	{
	.param .b32 $L__arg0;
	st.param.b32 [$L__arg0], 1;
	mov.u64 %rd1, binary;
	$L__prototype0: .callprototype _(.param .b32 _);
	call %rd1, ($L__arg0), $L__prototype0;
	}
	ret;
}

.visible .entry annotated(.param .align 8 .b8 $L__param0[16],
	.param .u64 .ptr .global .align 16 $L__param1,
	.param .u8 $L__param2)
.maxntid 1,8
.minnctapersm 2
{
	.reg .pred %p<2>;
	.reg .b16 %rs<4>;
	.reg .b64 %rd<3>;
	ld.param.b8 %rs1, [$L__param2];
	and.b16 %rs2, %rs1, 1;
	setp.ne.b16 %p1, %rs2, 0;
	ld.param.b64 %rd1, [$L__param0];
	cvta.to.global.u64 %rd2, %rd1;
	selp.b16 %rs3, 1, 0, %p1;
	st.global.b8 [%rd2+0], %rs3;
	ret;
}
