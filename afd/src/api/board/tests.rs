use std::{
    io::{Read, Write},
    net::TcpStream,
};

use tempfile::TempDir;
use tokio::runtime::Runtime;

use super::*;

const RPC: &str = "POST /agentflows.v1.Agentflows/Info";

struct Served {
    board: Board,
    home: TempDir,
    _runtime: Runtime,
}

impl Served {
    fn new() -> Self {
        let home = tempfile::tempdir().unwrap();
        let board = Board::bind((Ipv4Addr::LOCALHOST, 0).into(), &Places::under(home.path())).unwrap();
        let runtime = Runtime::new().unwrap();
        runtime.spawn(board.serve(Routes::default()));
        Self { board, home, _runtime: runtime }
    }

    fn send(&self, request: &str, host: &str, headers: &str) -> String {
        let mut stream = TcpStream::connect(self.board.guard.address).unwrap();
        let fixed = "Connection: close\r\nContent-Type: application/grpc-web+proto\r\nContent-Length: 0";
        write!(stream, "{request} HTTP/1.1\r\nHost: {host}\r\n{headers}{fixed}\r\n\r\n").unwrap();
        let mut reply = Vec::new();
        stream.read_to_end(&mut reply).unwrap();
        String::from_utf8_lossy(&reply).into_owned()
    }

    fn status(&self, request: &str, host: &str, headers: &str) -> u16 {
        self.send(request, host, headers).split(' ').nth(1).unwrap().parse().unwrap()
    }

    fn new_link(&self) -> String {
        self.board.link().replace(&self.board.url(), "GET /")
    }

    /// The header that a signed-in browser sends.
    fn sign_in(&self) -> String {
        let reply = self.send(&self.new_link(), "localhost", "");
        let cookie = reply.lines().find_map(|line| line.strip_prefix("set-cookie: ")).unwrap();
        assert!(cookie.contains("; HttpOnly; SameSite=Strict;"), "{cookie}");
        format!("Cookie: other=caf\u{e9}; {}\r\n", cookie.split(';').next().unwrap())
    }
}

#[test]
fn nothing_is_served_without_a_session() {
    let served = Served::new();
    let cookie = served.sign_in();
    let wrong = format!("Cookie: af_board_{}=0\r\n", served.board.guard.address.port());
    for request in ["GET /", RPC] {
        assert_eq!(served.status(request, "localhost", ""), 401);
        assert_eq!(served.status(request, "localhost", &wrong), 401);
        assert_eq!(served.status(request, "localhost", &cookie), 200);
    }
    assert_eq!(served.status("GET /elsewhere", "localhost", ""), 401);
    assert_eq!(served.status("GET /assets/missing.js", "localhost", &cookie), 404);
}

#[test]
fn a_link_works_once() {
    let served = Served::new();
    let link = served.new_link();
    assert_eq!(served.status(&link, "localhost", ""), 303);
    assert_eq!(served.status(&link, "localhost", ""), 401);
    assert_eq!(served.status(&link, "localhost", &served.sign_in()), 303);
}

#[test]
fn a_foreign_host_or_origin_is_refused_even_with_a_session() {
    let served = Served::new();
    let cookie = served.sign_in();
    for host in ["board.example", "localhost.example:8848", "127.0.0.1.example", "192.0.2.1:8848", ""] {
        assert_eq!(served.status(RPC, host, &cookie), 403, "{host}");
    }
    for origin in ["http://board.example", "http://localhost:3000", "https://localhost:8848", "null"] {
        assert_eq!(served.status(RPC, "localhost:8848", &format!("{cookie}Origin: {origin}\r\n")), 403, "{origin}");
    }
    for host in ["localhost:8848", "127.0.0.1:9000", "[::1]:8848"] {
        assert_eq!(served.status(RPC, host, &format!("{cookie}Origin: http://{host}\r\n")), 200, "{host}");
    }
}

#[test]
fn the_page_has_a_strict_policy_and_is_compressed_on_request() {
    let served = Served::new();
    let cookie = served.sign_in();
    let plain = served.send("GET /", "localhost", &cookie);
    assert!(plain.contains("content-security-policy: default-src 'none';") && plain.contains("<title>"), "{plain}");
    let packed = served.send("GET /", "localhost", &format!("{cookie}Accept-Encoding: br, gzip\r\n"));
    assert!(packed.contains("content-encoding: gzip") && !packed.contains("<title>"), "{packed}");
}

#[test]
fn a_taken_port_is_explained() {
    let served = Served::new();
    let error = Board::bind(served.board.guard.address, &Places::under(served.home.path())).err().unwrap();
    assert!(error.message.ends_with("the port is taken"), "{error}");
}
