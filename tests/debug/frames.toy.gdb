flags -O2
break puts
continue
backtrace
> inner (doubled=
> at frames.toy:4
> outer (given=10) at frames.toy:9
> main (argc=1, argv=<optimized out>) at frames.toy:13
up 2
print factor
> = 2
