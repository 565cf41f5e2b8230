-- wrk's part of the soak. Each thread has one connection, so a response is to its latest request.
-- A body must equal, byte for byte, one of the views that soak.py has checked for that query.
local queries, names, shades = {}, { "still", "swapped", "swapped", "fleeting" }, {}
local name, query, newest = nil, nil, {}
local threads = {}
seen = {} -- Counts, by "name version shade" or by what went wrong.

function setup(thread)
    table.insert(threads, thread)
    thread:set("seed", #threads)
end

function init(args)
    math.randomseed(seed)
    for line in io.lines(args[1] .. "/index") do
        local text, shade, path = line:match("(%S+) (%S+) (.+)")
        if not shades[text] then
            shades[text] = {}
            table.insert(queries, text)
        end
        local file = assert(io.open(path, "rb"))
        shades[text][file:read("*a")] = shade
        file:close()
    end
end

function request()
    name, query = names[math.random(#names)], queries[math.random(#queries)]
    return wrk.format("GET", "/images/" .. name .. "/view?" .. query)
end

local function judge(status, version, body)
    if status ~= 200 then
        return name .. " status " .. status
    elseif version < (newest[name] or 0) then
        return name .. " older 0"
    end
    newest[name] = version
    return string.format("%s %.0f %s", name, version, shades[query][body] or "unknown")
end

function response(status, headers, body)
    local verdict = judge(status, tonumber(headers["Image-Version"]), body)
    seen[verdict] = (seen[verdict] or 0) + 1
end

function done(summary, latency)
    local errors = summary.errors
    for _, thread in ipairs(threads) do
        for verdict, count in pairs(thread:get("seen")) do
            print("seen " .. verdict .. " " .. count)
        end
    end
    print(string.format("total %d %d %d %d %d %d", summary.requests, summary.duration,
        summary.bytes, errors.connect + errors.read + errors.write + errors.timeout,
        latency:percentile(50), latency:percentile(99)))
end
