; llc-flags: -mtriple=riscv64-unknown-linux-gnu -mcpu=generic-rv64 -mattr=+m,+a,+f,+d,+c -target-abi=lp64d
; expect: runs
; An array of 100,000 elements is loaded, cleared, stored and read from; the loaded value outlives what it came from.

%table = type { i8, [100000 x i32] }

@from = global %table zeroinitializer
@to = global %table zeroinitializer

define i32 @main() {
  %last = getelementptr %table, ptr @from, i64 0, i32 1, i64 99999
  store i32 -7, ptr %last
  %whole = load %table, ptr @from
  store %table zeroinitializer, ptr @from
  store %table %whole, ptr @to
  %array = extractvalue %table %whole, 1
  %kept = extractvalue [100000 x i32] %array, 99999
  %copied = load i32, ptr getelementptr (%table, ptr @to, i64 0, i32 1, i64 99999)
  %cleared = load i32, ptr %last
  %kept.wrong = icmp ne i32 %kept, -7
  %copied.wrong = icmp ne i32 %copied, -7
  %cleared.wrong = icmp ne i32 %cleared, 0
  %third = select i1 %cleared.wrong, i32 3, i32 0
  %second = select i1 %copied.wrong, i32 2, i32 %third
  %first = select i1 %kept.wrong, i32 1, i32 %second
  ret i32 %first
}
