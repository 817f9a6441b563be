//! The ops whose meaning needs a machine, a stack or a loop, as an abstract machine has them.

use girih_tables::Type;
use smallvec::smallvec;

use super::{Run, Stop};
use crate::semantics::{Environment, Freedom, Lane, Value, Values};
use crate::word::{Bits, Word};

impl Run<'_> {
    /// The results of such an op. `variadic` is where the running function's further arguments begin.
    pub(super) fn machine_op(
        &mut self,
        name: &str,
        ty: Type,
        operands: &[Value<Bits>],
        variadic: usize,
    ) -> Result<Values<Bits>, Stop> {
        let pointer = self.module.subtarget.pointer(0);
        let value = match (name, operands) {
            ("trap" | "debugtrap" | "ubsantrap", _) => return Err(Stop::Trap),
            ("frame_address" | "caller_address", [depth]) if depth.bits().is_set() => return Err(Stop::Undefined),
            ("signal_unordered" | "clear_cache" | "keep_rolled", _) => return Ok(smallvec![]),
            (
                "frame_address"
                | "caller_address"
                | "stack_address"
                | "thread_pointer"
                | "dynamic_area_offset"
                | "read_cycles"
                | "read_time",
                _,
            ) => Value::of(ty, self.pick(&Bits::truth(true), Freedom::Any, Bits::new(ty.width(), 0))),
            ("get_rounding", []) => Value::number(ty, self.rounding),
            ("set_rounding", [mode]) => return Ok((self.rounding = mode.bits().to_i128(), smallvec![]).1),

            // The stack pointer is the number of objects, and a `va_list` holds the index of the next argument.
            ("stack_pointer", []) => Value::number(ty, self.objects.len() as i128),
            ("set_stack_pointer", [count]) => {
                self.objects.truncate((count.bits().to_u64() as usize).max(1));
                return Ok(smallvec![]);
            }
            ("va_start", [list]) => return Ok(self.put(list.bits(), &Value::number(pointer, variadic as i128))),
            ("va_copy", [to, from]) => {
                let index = self.get(from.bits(), pointer);
                return Ok(self.put(to.bits(), &index));
            }
            ("va_arg", [list]) => {
                let index = self.get(list.bits(), pointer).bits().to_u64();
                self.put(list.bits(), &Value::number(pointer, i128::from(index) + 1));
                self.arguments.get(index as usize).filter(|next| next.ty == ty).cloned().ok_or(Stop::Undefined)?
            }

            ("memset_pattern", [to, pattern, count, _]) => {
                let bytes = pattern.ty.bytes();
                let stride = bytes.next_multiple_of(bytes.next_power_of_two().min(16));
                for index in 0..count.bits().to_u64() {
                    self.put(&to.bits().add(&to.bits().like(i128::from(index) * i128::from(stride))), pattern);
                }
                return Ok(smallvec![]);
            }
            ("compress_lanes", [vector, mask, fallback]) => {
                let kept: Vec<_> = vector.lanes.iter().zip(&mask.lanes).filter(|(_, set)| set.bits.is_set()).collect();
                Value::new(ty, kept.iter().map(|&(lane, _)| lane).chain(&fallback.lanes[kept.len()..]).cloned())
            }
            // Only the sum of the lanes is fixed.
            ("partial_sum", [sums, vector]) => {
                let mut sums = sums.clone();
                for (at, Lane { bits, .. }) in (0..sums.lanes.len()).cycle().zip(&vector.lanes) {
                    sums.lanes[at] = sums.lanes[at].map(|sum| sum.add(&bits.zext(ty.width())));
                }
                sums
            }
            _ => return Err(Stop::NoMeaning),
        };
        Ok(smallvec![value])
    }

    fn get(&mut self, address: &Bits, ty: Type) -> Value<Bits> {
        Value::from_bytes(ty, &self.load(&Bits::truth(true), 0, address, ty.bytes()), self.big_endian())
    }

    /// Stores a value, and gives a store's results, which are none.
    fn put(&mut self, address: &Bits, value: &Value<Bits>) -> Values<Bits> {
        self.store(&Bits::truth(true), 0, address, &value.to_bytes(self.big_endian()));
        smallvec![]
    }
}
