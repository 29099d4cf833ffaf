/* Each function changes its argument, passes it to the toy function, and changes the result. */
typedef struct { unsigned char a; signed char b; unsigned char c; } Bytes;
typedef struct { unsigned char cells[7]; } Seven;
typedef struct { float x, y, z; } Floats;
typedef struct { double weight; int count; } Mixed;
typedef struct { _Bool flag; float level; const char *text; } Packed;
typedef struct { unsigned char tag; short values[9]; } Large;

Bytes toy_bytes(Bytes);
Seven toy_seven(Seven);
Floats toy_floats(Floats);
Mixed toy_mixed(Mixed);
Packed toy_packed(Packed);
Large toy_large(Large, Large);

Bytes c_bytes(Bytes v) { v.a += 10; v = toy_bytes(v); v.a += 1; return v; }
Seven c_seven(Seven v) { v.cells[0] += 10; v = toy_seven(v); v.cells[4] *= 2; return v; }
Floats c_floats(Floats v) { v.x += 10; v = toy_floats(v); v.x *= 2; return v; }
Mixed c_mixed(Mixed v) { v.count *= 2; v = toy_mixed(v); v.count += 1; return v; }
Packed c_packed(Packed v) { v.text += 1; v = toy_packed(v); v.level *= 2; return v; }
Large c_large(Large v, Large w) { w.values[0] = 100; v = toy_large(v, w); v.values[0] = -1; return v; }
