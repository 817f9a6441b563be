//! The note from which the runtime learns how to call each kernel.

use girih::runtime::Result;
use girih::runtime::emit::{Piece, Report};
use girih::runtime::ir::{ParamKind, ParamRole};
use girih::runtime::mir::Parameter;
use rmp::encode::ByteBuf;

use super::document::{Map, Node};
use super::{Entry, Version, fault_of};

const NOTE_OWNER: &[u8; 8] = b"AMDGPU\0\0";
const NT_AMDGPU_METADATA: u32 = 32;
const MOST_THREADS: u64 = 1024;

/// An argument that the runtime fills: its offset and size, its kind, and the attribute that does without it.
type Hidden = (u64, u64, &'static str, Option<&'static str>);

const HIDDEN_V4: &[Hidden] = &[
    (0, 8, "hidden_global_offset_x", None),
    (8, 8, "hidden_global_offset_y", None),
    (16, 8, "hidden_global_offset_z", None),
    (24, 8, "hidden_hostcall_buffer", Some("amdgpu-no-hostcall-ptr")),
    (32, 8, "hidden_default_queue", Some("amdgpu-no-default-queue")),
    (40, 8, "hidden_completion_action", Some("amdgpu-no-completion-action")),
    (48, 8, "hidden_multigrid_sync_arg", Some("amdgpu-no-multigrid-sync-arg")),
];

const HIDDEN: &[Hidden] = &[
    (0, 4, "hidden_block_count_x", None),
    (4, 4, "hidden_block_count_y", None),
    (8, 4, "hidden_block_count_z", None),
    (12, 2, "hidden_group_size_x", None),
    (14, 2, "hidden_group_size_y", None),
    (16, 2, "hidden_group_size_z", None),
    (18, 2, "hidden_remainder_x", None),
    (20, 2, "hidden_remainder_y", None),
    (22, 2, "hidden_remainder_z", None),
    (40, 8, "hidden_global_offset_x", None),
    (48, 8, "hidden_global_offset_y", None),
    (56, 8, "hidden_global_offset_z", None),
    (64, 2, "hidden_grid_dims", None),
    (80, 8, "hidden_hostcall_buffer", Some("amdgpu-no-hostcall-ptr")),
    (88, 8, "hidden_multigrid_sync_arg", Some("amdgpu-no-multigrid-sync-arg")),
    (96, 8, "hidden_heap_v1", Some("amdgpu-no-heap-ptr")),
    (104, 8, "hidden_default_queue", Some("amdgpu-no-default-queue")),
    (112, 8, "hidden_completion_action", Some("amdgpu-no-completion-action")),
    (120, 4, "hidden_dynamic_lds_size", None),
    (200, 8, "hidden_queue_ptr", Some("amdgpu-no-queue-ptr")),
];

pub(super) fn piece(entries: &[Entry], report: &Report, version: Version, target: &str) -> Result<Piece> {
    let kernels = entries.iter().map(|entry| kernel(entry, report)).collect::<Result<_>>()?;
    let minor = if version == Version::V4 { 1 } else { 2 };
    let document = Node::Map(Map::from([
        ("amdhsa.kernels", Node::List(kernels)),
        ("amdhsa.target", Node::Text(target.into())),
        ("amdhsa.version", Node::List(vec![Node::Number(1), Node::Number(minor)])),
    ]));
    let (mut text, mut packed) = (String::from("\t.amdgpu_metadata\n---"), ByteBuf::new());
    document.print(0, &mut text);
    document.pack(&mut packed);
    let header = [NOTE_OWNER.len() as u32 - 1, packed.as_slice().len() as u32, NT_AMDGPU_METADATA];
    let mut bytes = [header.map(u32::to_le_bytes).as_flattened(), NOTE_OWNER, packed.as_slice()].concat();
    bytes.resize(bytes.len().next_multiple_of(4), 0);
    Ok(Piece {
        section: ".note",
        align_log2: 2,
        text: text + "\n...\n\t.end_amdgpu_metadata\n",
        bytes,
        descriptor: None,
    })
}

fn kernel(entry: &Entry, report: &Report) -> Result<Node> {
    let kernel = entry.kernel;
    let name = str::from_utf8(&kernel.symbol.name)
        .map_err(|_| fault_of(kernel, "is a kernel, so its name has to be UTF-8"))?;
    let parameters = &kernel.own.parameters;
    let arguments = parameters.iter().filter(|it| it.size > 0).map(|it| argument(it, report)).chain(hidden(entry));
    let least_alignment = if entry.hidden.1 > 0 { 3 } else { 2 };
    let align_log2 = parameters.iter().map(|parameter| parameter.align_log2).fold(least_alignment, u8::max);
    let numbers =
        |name| entry.attribute(name).into_iter().flat_map(|list| list.split(',')).map(|it| it.trim().parse().ok());
    let threads = numbers("amdgpu-flat-work-group-size").nth(1).flatten().filter(|it| (1..=MOST_THREADS).contains(it));
    let mut map = Map::from([
        (".args", Node::List(arguments.map(Node::Map).collect())),
        (".group_segment_fixed_size", Node::Number(kernel.block_bytes)),
        (".kernarg_segment_align", Node::Number(1 << align_log2)),
        (".kernarg_segment_size", Node::Number(entry.argument_bytes)),
        (".max_flat_workgroup_size", Node::Number(threads.unwrap_or(MOST_THREADS))),
        (".name", Node::Text(name.into())),
        (".private_segment_fixed_size", Node::Number(entry.stack_bytes)),
        // The two halves of vcc count too.
        (".sgpr_count", Node::Number(u64::from(kernel.count("s")) + 2)),
        (".sgpr_spill_count", Node::Number(kernel.own.spilled_shared.into())),
        (".symbol", Node::Text(format!("{name}.kd"))),
        (".vgpr_count", Node::Number(kernel.count("v").into())),
        (".vgpr_spill_count", Node::Number(kernel.own.spilled_own.into())),
        (".wavefront_size", Node::Number(32)),
    ]);
    if entry.version >= Version::V5 {
        map.insert(".uses_dynamic_stack", Node::Flag(kernel.dynamic_stack));
        map.insert(".workgroup_processor_mode", Node::Number((!kernel.has("CuMode")).into()));
        if matches!(entry.attribute("uniform-work-group-size"), Some("true" | "")) {
            map.insert(".uniform_work_group_size", Node::Number(1));
        }
    }
    let limits = [".max_num_workgroups_x", ".max_num_workgroups_y", ".max_num_workgroups_z"];
    for (key, limit) in limits.into_iter().zip(numbers("amdgpu-max-num-workgroups")) {
        map.extend(limit.filter(|it| (1..u32::MAX.into()).contains(it)).map(|it| (key, Node::Number(it))));
    }
    Ok(Node::Map(map))
}

fn placed(offset: u64, size: u64, kind: &'static str) -> Map {
    Map::from([(".offset", Node::Number(offset)), (".size", Node::Number(size)), (".value_kind", Node::Word(kind))])
}

fn argument(parameter: &Parameter, report: &Report) -> Map {
    let Parameter { offset, size, declared, .. } = parameter;
    let (ParamKind::Pointer { space, align_log2 }, ParamRole::Plain) = (declared.layout.kind, declared.role) else {
        return placed(*offset, *size, "by_value");
    };
    let space = report.subtarget.tables.spaces[usize::from(space)].name;
    let mut map = placed(*offset, *size, if space == "local" { "dynamic_shared_pointer" } else { "global_buffer" });
    if ["generic", "global", "region", "local", "constant", "private"].contains(&space) {
        map.insert(".address_space", Node::Word(space));
    }
    map.extend((space == "local").then(|| (".pointee_align", Node::Number(1 << align_log2))));
    map.extend(declared.read_only.then_some((".actual_access", Node::Word("read_only"))));
    map
}

fn hidden(entry: &Entry) -> impl Iterator<Item = Map> {
    let (start, room) = entry.hidden;
    let all = if entry.version == Version::V4 { HIDDEN_V4 } else { HIDDEN };
    all.iter().filter(move |(offset, size, ..)| offset + size <= room).filter_map(
        move |&(offset, size, kind, unneeded)| match unneeded.and_then(|name| entry.attribute(name)) {
            None => Some(placed(start + offset, size, kind)),
            Some(_) => (entry.version == Version::V4).then(|| placed(start + offset, size, "hidden_none")),
        },
    )
}
