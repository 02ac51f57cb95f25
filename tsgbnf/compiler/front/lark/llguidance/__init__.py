"""The dialect of Lark that llguidance runs, and that OpenAI's tools take."""
