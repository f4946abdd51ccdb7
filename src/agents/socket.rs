//! Finds the client's end of a loopback connection among Linux's sockets.

/// Its inode, by which a process's open files name it.
pub fn inode(client_port: u16, server_port: u16) -> Option<u32> {
    ask_kernel(client_port, server_port).or_else(|| search_tables(client_port, server_port))
}

/// One look-up. The tables take milliseconds to read.
#[cfg(target_os = "linux")]
fn ask_kernel(client_port: u16, server_port: u16) -> Option<u32> {
    use rustix::net::{
        self, AddressFamily, RecvFlags, SendFlags, SocketFlags, SocketType, netlink,
    };

    let kernel = net::socket_with(
        AddressFamily::NETLINK,
        SocketType::DGRAM,
        SocketFlags::CLOEXEC,
        Some(netlink::SOCK_DIAG),
    )
    .ok()?;
    let ports = [client_port.to_be_bytes(), server_port.to_be_bytes()].concat();
    net::send(&kernel, &sock_diag::request(&ports), SendFlags::empty()).ok()?;
    let mut answer = [0; sock_diag::ANSWER_BYTES];
    net::recv(&kernel, &mut answer, RecvFlags::DONTWAIT).ok()?;
    sock_diag::inode_in(&answer, &ports)
}

/// Messages laid out as in `sock_diag(7)`. `ports` are the source's and the destination's.
#[cfg(target_os = "linux")]
mod sock_diag {
    use std::net::Ipv4Addr;
    use std::ops::Range;

    pub const ANSWER_BYTES: usize = 256;
    const HEADER_BYTES: usize = 16;
    const BY_FAMILY: u16 = 20;

    const ANSWER_TYPE: Range<usize> = 4..6;
    const ANSWER_PORTS: Range<usize> = 20..24;
    const ANSWER_INODE: Range<usize> = 84..88;

    pub fn request(ports: &[u8]) -> Vec<u8> {
        let protocol = [libc::AF_INET as u8, libc::IPPROTO_TCP as u8, 0, 0];
        let any_state = [0xff; 4];
        // The field is as wide as an IPv6 address.
        let loopback = [&Ipv4Addr::LOCALHOST.octets()[..], &[0; 12]].concat();
        let any_interface = [0; 4];
        let no_cookie = [0xff; 8];
        let query =
            [&protocol[..], &any_state, ports, &loopback, &loopback, &any_interface, &no_cookie]
                .concat();

        let length = ((HEADER_BYTES + query.len()) as u32).to_ne_bytes();
        let flags = (libc::NLM_F_REQUEST as u16).to_ne_bytes();
        let sequence_and_sender = [0; 8];
        [&length[..], &BY_FAMILY.to_ne_bytes(), &flags, &sequence_and_sender, &query].concat()
    }

    pub fn inode_in(answer: &[u8; ANSWER_BYTES], ports: &[u8]) -> Option<u32> {
        let is_found =
            answer[ANSWER_TYPE] == BY_FAMILY.to_ne_bytes() && answer[ANSWER_PORTS] == *ports;
        let inode = u32::from_ne_bytes(answer[ANSWER_INODE].try_into().ok()?);
        (is_found && inode != 0).then_some(inode)
    }
}

#[cfg(not(target_os = "linux"))]
fn ask_kernel(_: u16, _: u16) -> Option<u32> {
    None
}

fn search_tables(client_port: u16, server_port: u16) -> Option<u32> {
    let local = format!(":{client_port:04X}");
    let remote = format!(":{server_port:04X}");
    ["/proc/net/tcp", "/proc/net/tcp6"].into_iter().find_map(|path| {
        let table = std::fs::read_to_string(path).ok()?;
        table.lines().find_map(|row| inode_in_row(row, &local, &remote))
    })
}

/// `local` and `remote` are how the row's two addresses must end.
fn inode_in_row(row: &str, local: &str, remote: &str) -> Option<u32> {
    const LOCAL_COLUMN: usize = 1;
    const REMOTE_COLUMN: usize = 2;
    const INODE_COLUMN: usize = 9;

    let fields: Vec<&str> = row.split_whitespace().collect();
    let is_wanted =
        fields.get(LOCAL_COLUMN)?.ends_with(local) && fields.get(REMOTE_COLUMN)?.ends_with(remote);
    let inode = fields.get(INODE_COLUMN)?.parse().ok()?;
    (is_wanted && inode != 0).then_some(inode)
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn both_ways_find_the_clients_own_socket() {
        let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let client = std::net::TcpStream::connect(server.local_addr().unwrap()).unwrap();
        let from = client.local_addr().unwrap().port();
        let to = server.local_addr().unwrap().port();
        let own = Some(rustix::fs::fstat(&client).unwrap().st_ino as u32);
        assert_eq!(search_tables(from, to), own);
        // Some sandboxes' kernels take no such question.
        assert!([own, None].contains(&ask_kernel(from, to)));
        assert_eq!(inode(to, 1), None);
    }
}
