; Addresses in the lanes of vectors, as LLVM's vectorisers leave them.
target triple = "x86_64-pc-linux-gnu"

@numbers = global [6 x i32] [i32 10, i32 11, i32 12, i32 13, i32 14, i32 15]
@format = constant [7 x i8] c"%d %d\0A\00"

declare i32 @printf(ptr, ...)

define i32 @main() {
  %both = getelementptr i32, <2 x ptr> getelementptr inbounds (i32, ptr @numbers, <2 x i64> <i64 0, i64 2>), <2 x i32> <i32 1, i32 3>
  %first = extractelement <2 x ptr> %both, i32 0
  %second = extractelement <2 x ptr> %both, i32 1
  %a = load i32, ptr %first
  %b = load i32, ptr %second
  %count = call i32 (ptr, ...) @printf(ptr @format, i32 %a, i32 %b)
  ret i32 0
}
