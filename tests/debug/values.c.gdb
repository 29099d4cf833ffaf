flags -O2
flags -O2 --passes=sroa,tail-recursion,inline
break work
continue
> work (count=2)
break printf
ignore 2 2
continue
frame function main
down
info locals
> bonus = 7
> limit = 6
