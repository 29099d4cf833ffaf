flags -O0
break by_value.c:8
continue
print given
> {a = 1, b = 2, c = 3}
print made
> {a = 2, b = 3, c = 8}
print h
> = 8
