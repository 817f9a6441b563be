//! A hook takes more numbers than its description says.

#[girih::hook]
fn scramble(x: i128, y: i128) -> i128 {
    x ^ y
}

static TOY: girih::Target = girih::target! {
    include "../toy.gtd";

    hook scramble(x);
    combine (xor x: i16, c: const) if scramble(c) == 0 => x;
};

fn main() {}
