flags -O0
break lasting.c:7
continue
print squares
> {0, 1, 4, 9}
print unused = 5
> = 5
