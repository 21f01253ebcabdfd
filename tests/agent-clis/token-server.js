// Renews logins as the vendors do: each refresh token works once. It is also an HTTPS proxy that answers for every
// host itself, since Claude and pi cannot be told another address. Its folder holds key.pem and cert.pem, and gets
// `spent`. It prints its port, and ends with its stdin.
const fs = require("fs"), http = require("http"), tls = require("tls");

let valid = 0;
const server = http.createServer(async (request, response) => {
    let body = "";
    for await (const chunk of request) body += chunk;
    const answer = (status, json) => response.writeHead(status, {"content-type": "application/json"}).end(JSON.stringify(json));
    if (!request.url.endsWith("/oauth/token")) return answer(404, {});
    const {refresh_token: token, scope} = JSON.parse(body);
    if (token) fs.appendFileSync("spent", `${token}\n`);
    if (token !== `refresh-${valid}`) return answer(401, {error: "invalid_grant"});
    valid += 1;
    const claims = Buffer.from(JSON.stringify({exp: Math.floor(Date.now() / 1000) + 28800})).toString("base64url");
    const access_token = `e30.${claims}.access-${valid}`;
    answer(200, {access_token, scope, refresh_token: `refresh-${valid}`, expires_in: 28800});
});
const identity = {isServer: true, key: fs.readFileSync("key.pem"), cert: fs.readFileSync("cert.pem")};
server.on("connect", (_, socket) => {
    socket.on("error", () => {}).write("HTTP/1.1 200 OK\r\n\r\n");
    server.emit("connection", new tls.TLSSocket(socket, identity));
});
server.listen(0, "127.0.0.1", () => console.log(server.address().port));
process.stdin.on("end", () => process.exit()).resume();
