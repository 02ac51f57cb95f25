"""The front end for Lark files, which keeps the language of Lark's dynamic Earley parser."""
