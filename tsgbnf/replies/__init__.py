"""What stands around the code in a reply: an outer grammar, with holes that languages fill.

It works on finished grammars. The runtime reads `holes`, `thinking` and `lead_in`, so those never
import the compiler.
"""
