"""OpenAI chat messages and completions, and conversations in any dialect without a format."""

from evalkit.readers.chats import conversation_format

FORMAT = conversation_format("openai_chat", lambda value: True, priority=-20)
