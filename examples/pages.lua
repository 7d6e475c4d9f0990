-- For lua_host: script calls C, which calls script, which calls C.

local function checksum(row)
    local sum = 0
    for i = 1, 100000 do
        sum = (sum + i * row) % 65521
    end
    return sum
end

local function validate(row)
    if row % 2 == 0 then
        error("an even row")
    end
end

local function render_page()
    each_row(30, function(row)
        pcall(validate, row)
        checksum(row)
        compress_row()
    end)
end

for _ = 1, 5 do
    render_page()
end
