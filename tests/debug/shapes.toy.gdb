flags -O0
break shapes.toy:20
continue
> main (argc=1
print corner
> $1 = {x = 7, y = 2.5}
step
> area (shape=..., scale=2) at shapes.toy:7
print shape.corners
> {{x = 3, y = 0.5}, {x = 7, y = 2.5}}
print shape.name
> "box"
next
> 8	
next
> 9	
break 11 if step == 1
continue
info locals
> width = 5
> step = 1
> total = 4
> width = 4
break 13
continue
print width
> = 4
print shape.closed
> = true
print drawn
> = 40
ptype struct Shape
> Point corners[2];
> bool closed;
backtrace
> #1
> in main (argc=1, argv=0x
> at shapes.toy:20
finish
> Value returned is $7 = 9
