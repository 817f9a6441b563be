//! An SDWA peephole that takes the shifted operand for a register, where it may be a constant.

static AMDGPU: girih::Target = girih::target! {
    include "../../../targets/amdgpu/amdgpu.gtd";

    peephole (V_NOT_B32 d, (V_LSHRREV_B32 24, x)) => (V_XOR_B32_SDWA d, x, -1, first = 3);
};

fn main() {}
