-- Calls, tables, floats, strings, objects, coroutines, errors, the collector and the compiler.
local seed = scale
local function random(limit)
  seed = (seed * 1103515245 + 12345) & 0x7fffffff
  return (seed >> 8) % limit + 1
end

local function fibonacci(n) return n < 2 and n or fibonacci(n - 1) + fibonacci(n - 2) end
local sum = 0
for _ = 1, scale do sum = sum + fibonacci(18) end
print("calls", sum)

local composite, primes = {}, 0
for n = 2, 5000 * scale do
  if not composite[n] then
    primes = primes + 1
    for multiple = n * n, 5000 * scale, n do composite[multiple] = true end
  end
end
print("sieve", primes)

local inside = 0
for row = 1, scale do
  for column = 1, 300 do
    local a, b, x, y, steps = column / 100 - 2, 2 * row / scale - 1, 0.0, 0.0, 0
    while steps < 60 and x * x + y * y < 4 do x, y, steps = x * x - y * y + a, 2 * x * y + b, steps + 1 end
    inside = inside + math.sqrt(steps)
  end
end
print("floats", string.format("%.6f", inside))

local words, counts, distinct = {}, {}, {}
for index = 1, 400 * scale do words[index] = string.format("%s%x", string.char(96 + random(26)):rep(random(4)), random(400)) end
local text = table.concat(words, " ")
for word in text:gmatch("%w+") do counts[word] = (counts[word] or 0) + 1 end
for word in pairs(counts) do distinct[#distinct + 1] = word end
table.sort(distinct)
table.sort(distinct, function(a, b) return counts[a] > counts[b] or counts[a] == counts[b] and a < b end)
print("strings", #distinct, distinct[1], select(2, text:upper():gsub("(%a)%1", "%1")), utf8.len(text))

local Vector = {}
Vector.__index = Vector
Vector.__add = function(a, b) return setmetatable({ x = a.x + b.x, y = a.y - b.y }, Vector) end
function Vector:size() return math.abs(self.x) + math.abs(self.y) end
local point, step = setmetatable({ x = 0, y = 0 }, Vector), { x = 3, y = 2 }
for _ = 1, 1500 * scale do point = point + step end
print("objects", point:size())

local function tree(depth) return depth == 0 and {} or { tree(depth - 1), tree(depth - 1) } end
local function nodes(root) return root[1] and 1 + nodes(root[1]) + nodes(root[2]) or 1 end
sum = 0
for _ = 1, scale do sum = sum + nodes(tree(9)) end
print("trees", sum)

sum = 0
for value in coroutine.wrap(function() for n = 1, 600 * scale do coroutine.yield(n) end end) do
  local fine, result = pcall(function() return value % 3 == 0 and error({ value }) or 1 end)
  sum = sum + (fine and result or result[1])
end
print("control", sum)

sum = 0
for n = 1, 30 * scale do
  local chunk = load(("local t = {} for i = 1, 3 do t[i] = i * %d // 2 end return t[3] ~ #t"):format(n))
  sum = sum + load(string.dump(chunk))() + string.unpack("<i3", string.pack("<i3", -n))
end
print("compiler", sum)
