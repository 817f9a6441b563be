//! A rule is for a way of holding a type that the type does not have.

static TOY: girih::Target = girih::target! {
    include "../toy.gtd";

    legalize (ctpop x: i16) if promoted(T) => x;
};

fn main() {}
