const { LanguageClient } = require("vscode-languageclient/node");

const client = new LanguageClient("girih", { command: "girih", args: ["lsp"] }, { documentSelector: [{ scheme: "file", language: "gtd" }] });

exports.activate = () => client.start();
exports.deactivate = () => client.stop();
