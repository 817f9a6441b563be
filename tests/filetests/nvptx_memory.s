.version 8.0
.target sm_90
.address_size 64

.shared .align 16 .u8 tile[256];

.visible .entry copy(.param .u64 .ptr  .align 1 $L__param0,
	.param .u64 $L__param1)
{
	.reg .pred %p<2>;
	.reg .b32 %r<8>;
	.reg .b64 %rd<6>;
	ld.param.b64 %rd1, [$L__param0];
	ld.param.b64 %rd2, [$L__param1];
	shl.b64 %rd3, %rd2, 2;
	cvt.u32.u64 %r1, %rd3;
	mov.u64 %rd4, tile;
	cvt.u32.u64 %r2, %rd4;
	add.s32 %r3, %r2, %r1;
	cvta.to.global.u64 %rd5, %rd1;
	mov.b32 %r4, 0;
$L__block1:
	.pragma "nounroll";
	ld.global.nc.v2.b32 {%r5, %r6}, [%rd5+0];
	add.f32 %r4, %r4, %r5;
	add.f32 %r4, %r4, %r6;
	mul.rn.ftz.f32 %r7, %r4, %r6;
	st.shared.v2.b32 [%r2+0], {%r5, %r7};
	add.s64 %rd5, %rd5, 8;
	add.s32 %r2, %r2, 8;
	setp.eq.b32 %p1, %r2, %r3;
	@!%p1 bra $L__block1;
	ret;
}
