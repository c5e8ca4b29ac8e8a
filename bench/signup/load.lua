-- Loads for wrk. Arguments: the load's name, a seed, and the file of IDs that are taken.
-- Taken IDs end in an even digit, so an odd one is unused.

local registry = "/v1/registries/usernames"

local function unused_id()
  return string.format("u%.0f", math.floor(math.random() * 2 ^ 38) * 2 + 1)
end

local function head(method, path)
  local headers = ""
  for name, value in pairs(wrk.headers) do headers = headers .. name .. ": " .. value .. "\r\n" end
  return method .. " " .. path, " HTTP/1.1\r\n" .. headers
end

local function gets(path, next_id, options)
  local before, after = head("GET", path .. "?" .. (options or "") .. "id=")
  return function() return before .. next_id() .. after .. "\r\n" end
end

local function claims()
  local before, after = head("POST", registry .. "/claim")
  return function()
    local body = '{"id":"' .. unused_id() .. '"}'
    return before .. after .. "Content-Length: " .. #body .. "\r\n\r\n" .. body
  end
end

-- Made ahead of time, so run this on one thread: wrk starts its clock only when the last has begun.
local function batches(next_id)
  local requests, turn = {}, 0
  for batch = 1, 1000 do
    local ids = {}
    for index = 1, 1000 do ids[index] = next_id() end
    requests[batch] = wrk.format("POST", registry .. "/check", nil, '{"ids":["' .. table.concat(ids, '","') .. '"]}')
  end
  return function()
    turn = turn % #requests + 1
    return requests[turn]
  end
end

local function taken_ids(path)
  local file = assert(io.open(path))
  file:seek("set", math.random(file:seek("end")) - 1)
  file:read()
  return function()
    local id = file:read()
    if id then return id end
    file:seek("set")
    return file:read()
  end
end

local next_request
local threads = 0

function setup(thread)
  thread:set("thread_number", threads)
  threads = threads + 1
end

function init(arguments)
  math.randomseed(tonumber(arguments[2]) + thread_number * 2 ^ 31)
  local loads = {
    healthz = function() return gets("/healthz", unused_id) end,
    unused = function() return gets(registry .. "/check", unused_id) end,
    unused_stale = function() return gets(registry .. "/check", unused_id, "max_staleness_ms=100&") end,
    taken = function() return gets(registry .. "/check", taken_ids(arguments[3])) end,
    unused_batch = function() return batches(unused_id) end,
    taken_batch = function() return batches(taken_ids(arguments[3])) end,
    claim = claims,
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
