-- Drives `restitch lsp` with Neovim's client and the shipped settings, and prints what it saw as JSON.
-- Usage, in the project's folder: nvim -l lsp_client.lua RESTITCH SETTINGS

local settings, seen = dofile(arg[2]), {}
settings.cmd[1] = arg[1]
vim.lsp.config("restitch", settings)
vim.lsp.enable("restitch")
vim.cmd("filetype on")

local function wait(what, is_done)
  assert(vim.wait(120000, is_done, 10), "still waiting for " .. what)
end

local function text()
  return table.concat(vim.api.nvim_buf_get_lines(0, 0, -1, true), "\n") .. "\n"
end

local function findings(count)
  wait(count .. " findings", function() return #vim.diagnostic.get(0) == count end)
  return vim.tbl_map(function(it) return it.user_data.lsp end, vim.diagnostic.get(0))
end

-- Takes the action on this line whose title starts so, and gives the titles of all.
local function choose(line, start)
  local before, titles = text(), nil
  vim.ui.select = function(items, _, take)
    titles = vim.tbl_map(function(it) return it.action.title end, items)
    take(vim.iter(items):find(function(it) return vim.startswith(it.action.title, start) end))
  end
  vim.api.nvim_win_set_cursor(0, { line, 0 })
  vim.lsp.buf.code_action()
  wait(start, function() return text() ~= before end)
  findings(0)
  return titles
end

vim.cmd.edit("A.java")
seen.leak = findings(1)[1]
seen.titles = choose(5, "Close")
seen.fixed = text()

-- An unsaved edit of one file brings a finding to another.
vim.cmd("set hidden | edit Find.cs")
wait("the server", function() return #vim.lsp.get_clients({ bufnr = 0 }) == 1 end)
vim.api.nvim_buf_set_lines(0, 0, 1, true, { "class Find { public static string Name() { return null; } }" })
vim.cmd.edit("Use.cs")
seen.null = findings(1)[1]
vim.ui.input = function(_, take) take("tested\nby \\u000a callers") end
choose(4, "Suppress")
seen.suppressed = text()

-- An editor that cannot ask for a text is given a choice.
vim.cmd("normal! 4Gdd")
findings(1)
local client = vim.lsp.get_clients({ bufnr = 0 })[1]
client.commands["restitch.suppress"] = nil
client.handlers["window/showMessageRequest"] = function(_, question) return question.actions[1] end
choose(4, "Suppress")
seen.chosen = text()

io.stdout:write(vim.json.encode(seen))
