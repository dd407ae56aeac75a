-- For Neovim 0.11 or later: copy this file to ~/.config/nvim/lsp/, and add
-- `vim.lsp.enable("restitch")` to init.lua.
return {
  cmd = { "restitch", "lsp" },
  filetypes = { "java", "cs" },
  root_markers = { "restitch.toml", ".git" },
  commands = {
    ["restitch.suppress"] = function(command, context)
      vim.ui.input({ prompt = "Why suppress it? " }, function(reason)
        if reason and reason ~= "" then
          local argument = vim.tbl_extend("force", command.arguments[1], { reason = reason })
          vim.lsp.get_client_by_id(context.client_id):request(
            "workspace/executeCommand",
            { command = command.command, arguments = { argument } }
          )
        end
      end)
    end,
  },
}
