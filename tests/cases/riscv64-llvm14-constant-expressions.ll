; llc-flags: -mtriple=riscv64-unknown-linux-gnu -mattr=+m,+a,+f,+d,+c -target-abi=lp64d
; expect: runs
; Typed pointers, types that refer to each other, and the constant expressions and intrinsics that later versions dropped.
; llvm-as-14 makes tests/reader/older.bc of this file.

source_filename = "older"
target datalayout = "e-m:e-p:64:64-i64:64-i128:128-n64-S128"
target triple = "riscv64-unknown-linux-gnu"

%list = type { %node*, [2 x %list]*, i32 (%list)* }
%node = type { i8, %list }

@first = global %node { i8 7, %list { %node* @first, [2 x %list]* null, i32 (%list)* null } }, align 16
@words = global [4 x i32] [i32 10, i32 20, i32 30, i32 40], align 16
@absent = extern_weak global i32
@other = alias i8, bitcast ([4 x i32]* @words to i8*)
@pair = global <2 x i32*> getelementptr ([4 x i32], [4 x i32]* @words, i64 0, <2 x i64> <i64 1, i64 3>)

declare i32 @llvm.flt.rounds()
declare <2 x i32> @llvm.experimental.stepvector.v2i32()
declare %node* @llvm.ptrmask.p0s_nodes.i64(%node*, i64)

define internal i64 @twice(i64 %x) {
  %y = shl i64 %x, 1
  ret i64 %y
}

define i32 @main() #0 {
entry:
  %is1 = icmp eq i32 select (i1 icmp eq (i32* @absent, i32* null), i32 5, i32 6), 5
  br i1 %is1, label %two, label %done
two:
  %address = phi i64 [ udiv (i64 ptrtoint ([4 x i32]* @words to i64), i64 3), %entry ]
  %whole = ptrtoint i8* @other to i64
  %third = udiv i64 %whole, 3
  %is2 = icmp eq i64 %address, %third
  br i1 %is2, label %three, label %done
three:
  %both = load <2 x i32*>, <2 x i32*>* @pair
  %last = extractelement <2 x i32*> %both, i32 1
  %forty = load i32, i32* %last
  %is3 = icmp eq i32 %forty, 40
  br i1 %is3, label %four, label %done
four:
  %lane = load i32, i32* extractelement (<2 x i32*> <i32* getelementptr ([4 x i32], [4 x i32]* @words, i64 0, i64 2), i32* null>, i32 zext (i1 icmp ne (i32* @absent, i32* null) to i32))
  %is4 = icmp eq i32 %lane, 30
  br i1 %is4, label %five, label %done
five:
  %inserted = extractelement <2 x i32> insertelement (<2 x i32> <i32 1, i32 2>, i32 9, i32 ptrtoint (i32* @absent to i32)), i32 0
  %is5 = icmp eq i32 %inserted, 9
  br i1 %is5, label %six, label %done
six:
  %negative = fadd double fneg (double uitofp (i1 icmp eq (i32* @absent, i32* null) to double)), 3.0
  %is6 = fcmp oeq double %negative, 2.0
  br i1 %is6, label %seven, label %done
seven:
  %doubled = call i8* bitcast (i64 (i64)* @twice to i8* (i64)*)(i64 21)
  %is7 = icmp eq i8* %doubled, inttoptr (i64 42 to i8*)
  br i1 %is7, label %eight, label %done
eight:
  %link = load %node*, %node** getelementptr (%node, %node* @first, i64 0, i32 1, i32 0)
  %masked = call %node* @llvm.ptrmask.p0s_nodes.i64(%node* %link, i64 -16)
  %tag = getelementptr %node, %node* %masked, i64 0, i32 0
  %byte = load i8, i8* %tag
  %is8 = icmp eq i8 %byte, 7
  br i1 %is8, label %nine, label %done
nine:
  %mode = call i32 @llvm.flt.rounds()
  %steps = call <2 x i32> @llvm.experimental.stepvector.v2i32()
  %step = extractelement <2 x i32> %steps, i32 1
  %is9 = icmp eq i32 %mode, %step
  %status = select i1 %is9, i32 0, i32 9
  ret i32 %status
done:
  %failed = phi i32 [ 1, %entry ], [ 2, %two ], [ 3, %three ], [ 4, %four ], [ 5, %five ], [ 6, %six ], [ 7, %seven ], [ 8, %eight ]
  ret i32 %failed
}

attributes #0 = { inaccessiblemem_or_argmemonly nounwind uwtable }
