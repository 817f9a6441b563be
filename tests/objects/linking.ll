; Checks how its own data, symbols and sections were linked. `main` returns the number of the first check that fails.
target triple = "riscv64-unknown-linux-gnu"

$shared = comdat any
$"other group" = comdat nodeduplicate

@number = global i32 7
@hidden = hidden global i32 8, align 64
@protected = protected global i32 9
@zeros = global [100000 x i8] zeroinitializer
@common = common global i32 0, align 16
@absent = extern_weak global i32
@unused = external hidden global i32
@sparse = global { i8, [5000 x i8], ptr, i32 } { i8 1, [5000 x i8] zeroinitializer, ptr @number, i32 2 }
@pointers = constant [2 x ptr] [ptr @number, ptr getelementptr (i8, ptr @text, i64 -1)]
@text = private unnamed_addr constant [6 x i8] c"a\22\5C\0A\FF\00"
@wide = private unnamed_addr constant [3 x i16] [i16 5, i16 6, i16 0]
@eight = private unnamed_addr constant i64 81985529216486895
@0 = private global i32 10
@"0_0" = private global i32 11
@a0 = global i32 12
@"a \22quoted\22 n\C3\A4me" = global i32 13
@shared = linkonce_odr global i32 14, comdat
@grouped = global i32 15, comdat($"other group")
@local = thread_local global i32 16
@local_zero = internal thread_local global i32 0
@first = global i32 17, section "list"
@second = constant i32 18, section "list"
@retained = internal global i32 19, section "kept"
@__start_kept = external global i32
@alias = alias i32, getelementptr (i8, ptr @sparse, i64 5016)
@other_name = weak alias i32 (), ptr @sp
@distance = internal constant i32 trunc (i64 sub (i64 ptrtoint (ptr @hidden to i64), i64 ptrtoint (ptr @distance to i64)) to i32)
@far = internal constant i64 sub (i64 ptrtoint (ptr @hidden to i64), i64 ptrtoint (ptr @text to i64))
@labels = internal constant [2 x ptr] [ptr blockaddress(@jump, %one), ptr blockaddress(@jump, %two)]
@order = internal global i32 0
@frames = internal global i32 0

@llvm.used = appending global [1 x ptr] [ptr @retained], section "llvm.metadata"
@llvm.global_ctors = appending global [3 x { i32, ptr, ptr }] [
  { i32, ptr, ptr } { i32 65535, ptr @runs_third, ptr null },
  { i32, ptr, ptr } { i32 1000, ptr @runs_second, ptr @shared },
  { i32, ptr, ptr } { i32 200, ptr @runs_first, ptr null }]

define internal void @record(i32 %digit) noinline {
  %old = load i32, ptr @order
  %shifted = mul i32 %old, 10
  %new = add i32 %shifted, %digit
  store i32 %new, ptr @order
  ret void
}

define internal void @runs_first() {
  call void @record(i32 1)
  ret void
}

define internal void @runs_second() {
  call void @record(i32 2)
  ret void
}

define internal void @runs_third() {
  call void @record(i32 3)
  ret void
}

define i32 @sp() {
  ret i32 20
}

define weak i32 @"f\C3\BCr alle"() section ".text.odd" align 32 {
  ret i32 21
}

define i32 @with_zbb() "target-features"="+zbb" {
  ret i32 22
}

define internal i32 @jump(i64 %which) {
  %slot = getelementptr ptr, ptr @labels, i64 %which
  %label = load ptr, ptr %slot
  indirectbr ptr %label, [label %one, label %two]
one:
  ret i32 1
two:
  ret i32 2
}

define linkonce_odr i32 @table(i32 %which) comdat($shared) {
  switch i32 %which, label %other [ i32 0, label %a  i32 1, label %b  i32 2, label %c  i32 3, label %d
                                    i32 4, label %e  i32 5, label %f ]
a:
  ret i32 30
b:
  ret i32 31
c:
  ret i32 34
d:
  ret i32 39
e:
  ret i32 46
f:
  ret i32 55
other:
  ret i32 0
}

declare i32 @_Unwind_Backtrace(ptr, ptr)

define internal i32 @count_frame(ptr %context, ptr %unused) {
  %old = load i32, ptr @frames
  %new = add i32 %old, 1
  store i32 %new, ptr @frames
  ret i32 0
}

; The number of frames that an unwinder finds beneath this many calls.
define internal i32 @depth(i32 %calls) uwtable {
  %room = alloca [3000 x i8]
  store i32 0, ptr @frames
  %done = icmp eq i32 %calls, 0
  br i1 %done, label %unwind, label %deeper
deeper:
  %fewer = sub i32 %calls, 1
  call i32 @depth(i32 %fewer)
  br label %end
unwind:
  call i32 @_Unwind_Backtrace(ptr @count_frame, ptr %room)
  br label %end
end:
  %count = load i32, ptr @frames
  ret i32 %count
}

declare void @exit(i32)
declare ptr @llvm.threadlocal.address(ptr)

define internal void @expect(i32 %check, i32 %found, i32 %wanted) {
  %same = icmp eq i32 %found, %wanted
  br i1 %same, label %good, label %bad
bad:
  call void @exit(i32 %check)
  unreachable
good:
  ret void
}

define internal void @expect_at(i32 %check, ptr %address, i32 %wanted) {
  %found = load i32, ptr %address, align 1
  call void @expect(i32 %check, i32 %found, i32 %wanted)
  ret void
}

define i32 @main() uwtable {
  call void @expect_at(i32 1, ptr @number, i32 7)
  call void @expect_at(i32 2, ptr @hidden, i32 8)
  call void @expect_at(i32 3, ptr @protected, i32 9)
  call void @expect_at(i32 4, ptr getelementptr (i8, ptr @zeros, i64 99996), i32 0)
  call void @expect_at(i32 5, ptr @common, i32 0)
  call void @expect_at(i32 6, ptr @text, i32 173810273)
  call void @expect_at(i32 7, ptr @wide, i32 393221)
  call void @expect_at(i32 8, ptr getelementptr (i8, ptr @eight, i64 4), i32 19088743)
  call void @expect_at(i32 9, ptr @0, i32 10)
  call void @expect_at(i32 10, ptr @"0_0", i32 11)
  call void @expect_at(i32 11, ptr @a0, i32 12)
  call void @expect_at(i32 12, ptr @"a \22quoted\22 n\C3\A4me", i32 13)
  call void @expect_at(i32 13, ptr @shared, i32 14)
  call void @expect_at(i32 14, ptr @grouped, i32 15)
  call void @expect_at(i32 15, ptr @first, i32 17)
  call void @expect_at(i32 16, ptr @second, i32 18)
  call void @expect_at(i32 17, ptr @__start_kept, i32 19)
  call void @expect_at(i32 18, ptr @alias, i32 2)
  call void @expect_at(i32 19, ptr @order, i32 123)
  %absent = ptrtoint ptr @absent to i32
  call void @expect(i32 20, i32 %absent, i32 0)
  %address = ptrtoint ptr @hidden to i32
  %misalignment = and i32 %address, 63
  call void @expect(i32 21, i32 %misalignment, i32 0)
  %number = load ptr, ptr getelementptr (i8, ptr @sparse, i64 5008)
  call void @expect_at(i32 22, ptr %number, i32 7)
  %before = load ptr, ptr getelementptr (i8, ptr @pointers, i64 8)
  %text = getelementptr i8, ptr %before, i64 1
  call void @expect_at(i32 23, ptr %text, i32 173810273)
  %local = call ptr @llvm.threadlocal.address(ptr @local)
  call void @expect_at(i32 24, ptr %local, i32 16)
  %local_zero = call ptr @llvm.threadlocal.address(ptr @local_zero)
  call void @expect_at(i32 25, ptr %local_zero, i32 0)
  %distance = load i32, ptr @distance
  %near = getelementptr i8, ptr @distance, i32 %distance
  call void @expect_at(i32 26, ptr %near, i32 8)
  %span = load i64, ptr @far
  %far = getelementptr i8, ptr @text, i64 %span
  call void @expect_at(i32 27, ptr %far, i32 8)
  %sp = call i32 @sp()
  call void @expect(i32 28, i32 %sp, i32 20)
  %other_name = call i32 @other_name()
  call void @expect(i32 29, i32 %other_name, i32 20)
  %quoted = call i32 @"f\C3\BCr alle"()
  call void @expect(i32 30, i32 %quoted, i32 21)
  %variant = call i32 @with_zbb()
  call void @expect(i32 31, i32 %variant, i32 22)
  %jump = call i32 @jump(i64 1)
  call void @expect(i32 32, i32 %jump, i32 2)
  %table = call i32 @table(i32 4)
  call void @expect(i32 33, i32 %table, i32 46)
  %shallow = call i32 @depth(i32 0)
  %deep = call i32 @depth(i32 5)
  %more = sub i32 %deep, %shallow
  call void @expect(i32 34, i32 %more, i32 5)
  ret i32 0
}
