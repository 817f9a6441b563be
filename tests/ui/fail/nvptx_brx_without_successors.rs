//! PTX without the line that says where `brx.idx` goes. `tests/ui.rs` makes the copy.

static NVPTX: girih::Target = girih::include_target!("../changed/brx/nvptx.gtd");

fn main() {}
