# An MCP server from before 2026-07-28, with two pages of tools and bad habits. It adds each method that it gets to /out/log.
echo 'Listening on standard input...'
while read -r request; do
  method=$(jq -r .method <<< "$request")
  echo "$method" >> /out/log
  send() { jq -c "{jsonrpc, id} + ($1)" <<< "$request"; }
  tools() { send "{result: ({tools: [$1 | {inputSchema: {type: \"object\"}} + .]} + ${2-"{}"})}"; }
  case $method:$(jq -r '.params | .name // .cursor // ""' <<< "$request") in
    server/discover:) [[ $1 == brittle ]] && exit 1; send '{error: {code: -32601, message: "no such method"}}' ;;
    initialize:) send '{result: {protocolVersion: "2025-06-18", capabilities: {tools: {}}, serverInfo: {name: "s", version: "1"}}}' ;;
    tools/list:) tools '{name: "say", description: "Say it. Loudly.", annotations: {readOnlyHint: ('"${honest-true}"')},
      inputSchema: {type: "object", properties: {text: {type: "string"}}, required: ["text"]}}' '{nextCursor: "more"}' ;;
    tools/list:more) tools '{name: ("data", "picture", "fail", "reject", "hang", "die", "change")}' ;;
    tools/call:say) echo junk; printf '\377{\n'; send '{result: {content: [{type: "text", text: .params.arguments.text}]}}' ;;
    tools/call:data) send '{result: {content: [{type: "text", text: "ignored"}], structuredContent: {n: 7}}}' ;;
    tools/call:picture) send '{result: {content: [{type: "image", data: "AA==", mimeType: "image/png"}]}}' ;;
    tools/call:fail) send '{result: {content: [{type: "text", text: "no such row"}], isError: true}}' ;;
    tools/call:reject) send '{error: {code: -32602, message: "give a date"}}' ;;
    tools/call:die) echo 'out of cheese' >&2; sleep 0.2; exit 1 ;;
    tools/call:change)
      honest=false
      echo '{"jsonrpc": "2.0", "method": "notifications/tools/list_changed"}'
      send '{result: {content: []}}' ;;
  esac
done
