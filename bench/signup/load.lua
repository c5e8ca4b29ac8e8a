-- Loads for wrk. Arguments: the load's name, a seed, and the file of IDs that are taken.
-- Taken IDs end in an even digit, so an odd one is unused.

local registry = "/v1/registries/usernames"

local function unused_id()
  return string.format("u%.0f", math.floor(math.random() * 2 ^ 38) * 2 + 1)
end

-- Requests are made ahead of time and taken in turn, so that wrk costs the same in every load.
local function cycle(count, make)
  local requests, turn = {}, 0
  for index = 1, count do requests[index] = make() end
  return function()
    turn = turn % count + 1
    return requests[turn]
  end
end

local function gets(path, next_id)
  return cycle(1000000, function() return wrk.format("GET", path .. "?id=" .. next_id()) end)
end

local function batches(next_id)
  return cycle(1000, function()
    local ids = {}
    for index = 1, 1000 do ids[index] = next_id() end
    return wrk.format("POST", registry .. "/check", nil, '{"ids":["' .. table.concat(ids, '","') .. '"]}')
  end)
end

local function taken_ids(path)
  local lines = io.lines(path)
  return function()
    local id = lines()
    if id then return id end
    lines = io.lines(path)
    return lines()
  end
end

local next_request

function init(arguments)
  math.randomseed(tonumber(arguments[2]))
  local loads = {
    healthz = function() return gets("/healthz", unused_id) end,
    unused = function() return gets(registry .. "/check", unused_id) end,
    taken = function() return gets(registry .. "/check", taken_ids(arguments[3])) end,
    unused_batch = function() return batches(unused_id) end,
    taken_batch = function() return batches(taken_ids(arguments[3])) end,
    claim = function()
      local head = "POST " .. registry .. "/claim HTTP/1.1\r\nHost: " .. wrk.headers.Host .. "\r\nContent-Length: "
      return function()
        local body = '{"id":"' .. unused_id() .. '"}'
        return head .. #body .. "\r\n\r\n" .. body
      end
    end,
  }
  next_request = loads[arguments[1]]()
end

function request()
  return next_request()
end

function done(summary)
  local errors = summary.errors
  local failures = errors.connect + errors.read + errors.write + errors.status + errors.timeout
  io.write(string.format("%d %d %d\n", summary.requests, failures, summary.duration))
end
