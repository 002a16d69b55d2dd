"""The rule AST, its flat form, its file format and the interpreter that defines its meaning."""
