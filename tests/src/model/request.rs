//! A model request, in the same terms for every API.

use serde::Serialize;
use serde_json::Value;

use super::Tokens;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Api {
    Messages,
    Responses,
    ChatCompletions,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    System,
    User,
    Assistant,
    /// Its text is the tool's name.
    ToolCall,
    ToolResult,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Message {
    pub role: Role,
    pub text: String,
}

#[derive(Debug, Clone, Serialize)]
pub struct Request {
    pub api: Api,
    pub model: String,
    /// Every key or token that came with it.
    pub credentials: Vec<String>,
    /// The names of the tools on offer.
    pub tools: Vec<String>,
    pub messages: Vec<Message>,
    /// The usage that the server reported for it.
    pub handed_out: Option<Tokens>,
    #[serde(skip)]
    pub body: Value,
}

impl Request {
    pub(super) fn read(api: Api, credentials: Vec<String>, body: Value) -> Self {
        let mut request = Self {
            api,
            model: text(&body["model"]),
            credentials,
            tools: Vec::new(),
            messages: Vec::new(),
            handed_out: None,
            body: Value::Null,
        };
        request.add(Role::System, text(&body["system"]) + &text(&body["instructions"]));
        request.add_tools(&body);
        for item in list(&body["messages"]).iter().chain(list(&body["input"])) {
            request.add_tools(item);
            request.add_item(item, Role::User);
        }
        Self { body, ..request }
    }

    /// The latest unbroken run of user text. The CLIs put notes of their own around a prompt.
    pub fn prompt(&self) -> String {
        let spoken = self.messages.iter().rev().filter(|message| message.role != Role::System);
        let is_user = |message: &&Message| message.role == Role::User;
        let mut run: Vec<_> = spoken.skip_while(|m| !is_user(m)).take_while(is_user).map(|m| m.text.as_str()).collect();
        run.reverse();
        run.join("\n")
    }

    /// Whether a message in this role contains `text`.
    pub fn has(&self, role: Role, text: &str) -> bool {
        self.messages.iter().any(|message| message.role == role && message.text.contains(text))
    }

    /// Whether a message in any role contains `text`.
    pub fn mentions(&self, text: &str) -> bool {
        self.messages.iter().any(|message| message.text.contains(text))
    }

    fn add(&mut self, role: Role, text: String) {
        if !text.is_empty() || role == Role::ToolResult {
            self.messages.push(Message { role, text });
        }
    }

    /// Codex lists tools inside its input too, and groups them.
    fn add_tools(&mut self, owner: &Value) {
        for tool in list(&owner["tools"]) {
            if tool["tools"].is_array() {
                self.add_tools(tool);
            } else {
                self.tools.push(tool_name(tool));
            }
        }
    }

    /// Takes a message, or one block of a message.
    fn add_item(&mut self, item: &Value, outer: Role) {
        let role = match item["role"].as_str() {
            Some("system" | "developer") => Role::System,
            Some("assistant") => Role::Assistant,
            Some("tool") => Role::ToolResult,
            _ => outer,
        };
        match item["type"].as_str().unwrap_or_default() {
            "tool_use" | "function" | "function_call" | "custom_tool_call" => self.add(Role::ToolCall, tool_name(item)),
            "tool_result" => self.add(Role::ToolResult, text(&item["content"])),
            "function_call_output" | "custom_tool_call_output" => self.add(Role::ToolResult, text(&item["output"])),
            _ if item["content"].is_array() => {
                list(&item["content"]).iter().for_each(|block| self.add_item(block, role))
            }
            _ => self.add(role, text(&item["content"]) + &text(&item["text"])),
        }
        list(&item["tool_calls"]).iter().for_each(|call| self.add_item(call, role));
    }
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn text(value: &Value) -> String {
    let blocks = || list(value).iter().filter_map(|block| block["text"].as_str()).collect::<Vec<_>>().join("\n");
    value.as_str().map_or_else(blocks, str::to_owned)
}

fn tool_name(tool: &Value) -> String {
    let names = [&tool["name"], &tool["function"]["name"], &tool["type"]];
    names.into_iter().find_map(Value::as_str).unwrap_or_default().to_owned()
}
