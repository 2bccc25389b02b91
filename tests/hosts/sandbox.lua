-- Runs a menu script which may lack the names that Resolve's free edition removes. API calls go out on stdout.
local stdin, stdout = io.stdin, io.stdout

function object(id)
    return setmetatable({}, {__index = function(_, method)
        if method:match("^EXPORT_") then return method end
        return function(_, ...)
            local words = {id, method}
            for _, value in ipairs({...}) do
                words[#words + 1] = type(value) == "number" and string.format("%.17g", value)
                    or "s" .. value:gsub(".", function(letter) return string.format("%02x", letter:byte()) end)
            end
            stdout:write(table.concat(words, " "), "\n")
            stdout:flush()
            return assert(loadstring("return " .. stdin:read()))()
        end
    end})
end

local script = assert(loadfile(arg[1]))
if arg[2] == "sandboxed" then io, require, package, debug, jit, os.execute, os.remove = nil end
print = function() end
setmetatable(_G, {__index = {resolve = object(0)}}) -- a global that rawget misses
script()
