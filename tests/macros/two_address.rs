//! A 16-bit machine with two-address instructions and flags is total.

use girih::tables::Role;

static TOY: girih::Target = girih::include_target!("../ui/toy.gtd");

#[test]
fn ties_and_flags_reach_the_tables() {
    let add = TOY.tables.instructions.iter().find(|instruction| instruction.name == "ADD").unwrap();
    assert_eq!(add.operands[0].role, Role::TiedDef(1));
    assert_eq!(TOY.tables.register(add.implicit_defs[0]).name, "flags");
    assert_eq!(add.fixed, [0x10, 0x00]);
}
