.version 8.0
.target sm_90
.address_size 64

.func (.param .b32 $L__result0) a_$_b1();
.visible .func (.param .b32 $L__result0) other_name();
.weak .global .align 4 .u8 later[4] = {5};
.visible .global .align 16 .u64 table[4] = {generic(later), later, a_$_b1, 3};
.global .align 4 .u8 generic_one[8];
.visible .global .align 8 .u8 packed[9] = {1, 0xFF(generic(generic_one)+4), 0xFF00(generic(generic_one)+4), 0xFF0000(generic(generic_one)+4), 0xFF000000(generic(generic_one)+4), 0xFF00000000(generic(generic_one)+4), 0xFF0000000000(generic(generic_one)+4), 0xFF000000000000(generic(generic_one)+4), 0xFF00000000000000(generic(generic_one)+4)};
.common .global .align 4 .u8 merged[4];
.visible .const .align 2 .u8 constants[4] = {1, 0, 2};
.extern .shared .align 16 .u8 dynamic[];
.global .align 1 .u8 a_$_b[1];

.func (.param .b32 $L__result0) a_$_b1()
{
	.reg .b32 %r<4>;
	.reg .b64 %rd<3>;
	mov.u64 %rd1, generic_one;
	ld.global.b32 %r1, [%rd1+0];
	mov.u64 %rd2, dynamic;
	ld.shared.b32 %r2, [%rd2+0];
	add.s32 %r3, %r1, %r2;
	st.param.b32 [$L__result0], %r3;
	ret;
}
.alias other_name, a_$_b1;
