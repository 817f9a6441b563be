//! PTX without its refusal of dynamic alloca on old processors. `tests/ui.rs` makes the copy.

static NVPTX: girih::Target = girih::include_target!("../changed/alloca/nvptx.gtd");

fn main() {}
