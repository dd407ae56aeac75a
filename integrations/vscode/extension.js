const { window, workspace } = require("vscode");
const { LanguageClient } = require("vscode-languageclient/node");

let client;

// The server can only offer a choice of reasons; here the user can type one.
async function executeCommand(command, [finding], next) {
  const reason = await window.showInputBox({ prompt: "Why suppress it?" });
  return reason ? next(command, [{ ...finding, reason }]) : undefined;
}

exports.activate = () => {
  const settings = workspace.getConfiguration("restitch");
  const least = settings.get("minConfidence");
  const args = least === null ? ["lsp"] : ["lsp", `--min-confidence=${least}`];
  const documentSelector = ["java", "csharp"].map((language) => ({ scheme: "file", language }));
  const server = { command: settings.get("path"), args };
  client = new LanguageClient("restitch", server, { documentSelector, middleware: { executeCommand } });
  return client.start();
};

exports.deactivate = () => client?.stop();
