flags -O0
break types.c:32
continue
print first
> {id = 1, small = 5, wide = 300, colour = GREEN, {whole = 65, bytes = "A
> grid = {{1, 2, 3}, {4, 5, 6}}
print first.next->id
> = 2
whatis first.show
> int (*)(const char *, ...)
print squares
> {0, 1, 4}
step
> weight=0.5) at types.c:18
next
> 20	
next
> 21	
print id
> = 103
print depth
> = 4
next
> 23	
print id
> = 1
print visits
> = 108
up
print last.id
> = 2
