-- Loads for sysbench, all with prepared statements. Taken names end in an even digit.

sysbench.cmdline.options = {
  load = { "look_up, batch or insert", "look_up" },
  batch = { "the names in a batch", 1000 },
}

local function number()
  return sysbench.rand.uniform(0, 2 ^ 19 - 1) * 2 ^ 19 + sysbench.rand.uniform(0, 2 ^ 19 - 1)
end

local function unused_name()
  return string.format("u%.0f", number() * 2 + 1)
end

local function new_name()
  return string.format("n%.0f_%d", number(), sysbench.rand.uniform(0, 999999))
end

local function with_names(connection, sql, next_name)
  local statement = connection:prepare(sql)
  local name = statement:bind_create(sysbench.sql.type.VARCHAR, 64)
  statement:bind_param(name)
  return function()
    name:set(next_name())
    statement:execute()
  end
end

-- The names are written into the statements, which spares both sides the parameters.
local function batches(connection)
  local statements, turn = {}, 0
  for place = 1, 25 do
    local names = {}
    for index = 1, sysbench.opt.batch do names[index] = unused_name() end
    statements[place] = connection:prepare("SELECT name FROM users WHERE name IN ('" .. table.concat(names, "','") .. "')")
  end
  return function()
    turn = turn % #statements + 1
    statements[turn]:execute()
  end
end

local connection, step

function thread_init()
  connection = sysbench.sql.driver():connect()
  local loads = {
    look_up = function() return with_names(connection, "SELECT 1 FROM users WHERE name = ?", unused_name) end,
    insert = function() return with_names(connection, "INSERT INTO users (name) VALUES (?)", new_name) end,
    batch = function() return batches(connection) end,
  }
  step = loads[sysbench.opt.load]()
end

function event()
  step()
end
