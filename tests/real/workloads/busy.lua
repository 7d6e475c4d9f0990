-- Compiled traces, coroutines, a stack overflow, and LuaJIT's own profiler, which uses SIGPROF.
local profile, ticks = require("jit.profile"), 0
profile.start("i1", function() ticks = ticks + 1 end)
local numbers = coroutine.wrap(function()
  for i = 1, math.huge do coroutine.yield(i * 7919 % 10007) end
end)
local sum = 0
for round = 1, 40 do
  local rows = {}
  for i = 1, 20000 do rows[i] = numbers() end
  table.sort(rows)
  sum = sum + rows[round]
end
while ticks == 0 do numbers() end
profile.stop()
local function descend() return descend() + 1 end
print(sum, (pcall(descend)))
print("done")
