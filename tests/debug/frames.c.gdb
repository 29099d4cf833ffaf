flags -O2
flags -O2 --backend=cranelift
break leaf
continue
backtrace
> #0  leaf (
> at frames.c:4
> inner (
> at frames.c:8
> outer (
> at frames.c:13
> work (
> at frames.c:17
> main (
> at frames.c:21
