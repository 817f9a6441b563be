//! Registers that phis and tied operands share keep their values apart.

use std::fmt::Write;

const PHIS: usize = 4;
const STEPS: usize = 6;
const TRIPS: u32 = 3;
/// The values of one loop: its phis, and then its steps.
const VALUES: usize = PHIS + STEPS;

/// A loop of additions, some of them inline PTX that adds in place.
struct Loop {
    /// The operands of each step. Those from `VALUES` on are of the loop before.
    steps: Vec<(usize, usize, bool)>,
    first: Vec<usize>,
    next: Vec<usize>,
}

impl Loop {
    fn new(random: &mut fastrand::Rng) -> Loop {
        let mut operand =
            |known: usize| if random.u8(..6) == 0 { VALUES + random.usize(..VALUES) } else { random.usize(..known) };
        let pairs: Vec<_> = (PHIS..VALUES).map(|known| (operand(known), operand(known))).collect();
        let steps = pairs.into_iter().map(|(x, y)| (x, y, random.bool())).collect();
        let mut choices = || (0..PHIS).map(|_| random.usize(..VALUES)).collect();
        Loop { steps, first: choices(), next: choices() }
    }

    fn write(&self, n: usize, text: &mut String) {
        let (before, name) = (n - 1, |value: usize| format!("%v{}.{}", n - value / VALUES, value % VALUES));
        writeln!(text, "b{n}:\n  %trip{n} = phi i32 [1, %b{before}], [%next{n}, %b{n}]").unwrap();
        for (phi, (&first, &next)) in self.first.iter().zip(&self.next).enumerate() {
            writeln!(text, "  {} = phi i32 [{}, %b{before}], [{}, %b{n}]", name(phi), name(VALUES + first), name(next))
                .unwrap();
        }
        for (step, &(x, y, is_tied)) in (PHIS..).zip(&self.steps) {
            let (step, x, y) = (name(step), name(x), name(y));
            match is_tied {
                true => writeln!(text, "  {step} = call i32 asm \"add.s32 $0, $0, $2;\", \"=r,0,r\"(i32 {x}, i32 {y})"),
                false => writeln!(text, "  {step} = add i32 {x}, {y}"),
            }
            .unwrap();
        }
        writeln!(text, "  %next{n} = add i32 %trip{n}, 1\n  %more{n} = icmp ult i32 %trip{n}, %trips").unwrap();
        writeln!(text, "  br i1 %more{n}, label %b{n}, label %b{}", n + 1).unwrap();
    }

    fn run(&self, before: &[u32]) -> Vec<u32> {
        let mut values = [&[0; VALUES], before].concat();
        for trip in 0..TRIPS {
            let source = |phi: usize| if trip == 0 { before[self.first[phi]] } else { values[self.next[phi]] };
            let phis: Vec<u32> = (0..PHIS).map(source).collect();
            values[..PHIS].copy_from_slice(&phis);
            (PHIS..).zip(&self.steps).for_each(|(step, &(x, y, _))| values[step] = values[x].wrapping_add(values[y]));
        }
        values[..VALUES].to_vec()
    }
}

/// A kernel of loops in a row, which it skips if it is asked for no trips. Also the two values that it stores in each case.
fn kernel(seed: u64) -> (String, [Vec<u8>; 2]) {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut text = format!("define ptx_kernel void @k{seed}(ptr %out, i32 %trips) {{\nb0:\n");
    let terms: Vec<u32> = (0..VALUES).map(|_| random.u32(..1 << 30)).collect();
    for (index, term) in terms.iter().enumerate() {
        writeln!(text, "  %v0.{index} = add i32 %trips, {term}").unwrap();
    }
    text += "  %skips = icmp eq i32 %trips, 0\n  br i1 %skips, label %b3, label %b1\n";
    let mut values: Vec<u32> = terms.iter().map(|term| term + TRIPS).collect();
    for n in 1..=2 {
        let next = Loop::new(&mut random);
        next.write(n, &mut text);
        values = next.run(&values);
    }
    let (x, y) = (random.usize(..VALUES), random.usize(..VALUES));
    writeln!(text, "b3:\n  %x = phi i32 [%v0.{x}, %b0], [%v2.{x}, %b2]\n  %y = phi i32 [%v0.{y}, %b0], [%v2.{y}, %b2]")
        .unwrap();
    text += "  store i32 %x, ptr %out\n  %second = getelementptr i32, ptr %out, i64 1\n  store i32 %y, ptr %second\n  ret void\n}\n";
    (text, [terms, values].map(|all| [all[x], all[y]].iter().flat_map(|value| value.to_le_bytes()).collect()))
}

#[test]
fn random_loops_give_what_the_model_does() {
    let (module, expected): (String, Vec<_>) = (0..400).map(kernel).unzip();
    let launches = (0..expected.len()).flat_map(|seed| [0, TRIPS].map(|trips| (format!("k{seed}"), trips)));
    for (seed, found) in super::launch(&module, 8, &launches.collect::<Vec<_>>()).chunks(2).enumerate() {
        assert_eq!(found, expected[seed], "{}", kernel(seed as u64).0);
    }
}
