; Tags under different roots say nothing about each other, and nor does one name under two parents.
target triple = "x86_64-pc-linux-gnu"

@cell = global i32 0
@address = global ptr @cell
@format = constant [10 x i8] c"%d %d %d\0A\00"

declare i32 @printf(ptr, ...)

define i32 @main() {
  %p = load volatile ptr, ptr @address
  %q = load volatile ptr, ptr @address
  store i32 1, ptr %p, !tbaa !2
  store i32 2, ptr %q, !tbaa !5
  %other_root = load i32, ptr %p, !tbaa !2
  store i32 3, ptr %p, !tbaa !2
  store i32 4, ptr %q, !tbaa !8
  %empty_root = load i32, ptr %p, !tbaa !2
  store i32 5, ptr %p, !tbaa !12
  store i32 6, ptr %q, !tbaa !14
  %same_name = load i32, ptr %p, !tbaa !12
  %count = call i32 (ptr, ...) @printf(ptr @format, i32 %other_root, i32 %empty_root, i32 %same_name)
  ret i32 0
}

!0 = !{!"root"}
!1 = !{!"a", !0, i64 0}
!2 = !{!1, !1, i64 0}
!3 = !{!"other root"}
!4 = !{!"b", !3, i64 0}
!5 = !{!4, !4, i64 0}
!6 = !{}
!7 = !{!"c", !6, i64 0}
!8 = !{!7, !7, i64 0}
!9 = !{!"child", !1, i64 0}
!10 = !{!9, !9, i64 0}
!11 = !{!"d", !0, i64 0}
!12 = !{!11, !11, i64 0}
!13 = !{!"child", !11, i64 0}
!14 = !{!13, !13, i64 0}
