//! Finds the client's end of a loopback connection among Linux's sockets.

/// Its inode, by which a process's open files name it.
pub fn inode(client_port: u16, server_port: u16) -> Option<u32> {
    ask_kernel(client_port, server_port).or_else(|| search_tables(client_port, server_port))
}

/// One look-up, laid out as in `sock_diag(7)`. The tables take milliseconds to read.
#[cfg(target_os = "linux")]
fn ask_kernel(client_port: u16, server_port: u16) -> Option<u32> {
    use rustix::net::{
        self, AddressFamily, RecvFlags, SendFlags, SocketFlags, SocketType, netlink,
    };
    const BY_FAMILY: u16 = 20;
    const INODE_AT: usize = 84;

    let (ports, any) = ([client_port, server_port].map(u16::to_be_bytes).concat(), [0xff; 4]);
    let loopback = [&std::net::Ipv4Addr::LOCALHOST.octets()[..], &[0; 12]].concat();
    let protocol = [libc::AF_INET as u8, libc::IPPROTO_TCP as u8, 0, 0];
    let query = [&protocol[..], &any, &ports, &loopback, &loopback, &[0; 4], &any, &any].concat();
    let (length, flags) = (16 + query.len() as u32, libc::NLM_F_REQUEST as u16);
    let request = [
        &length.to_ne_bytes()[..],
        &BY_FAMILY.to_ne_bytes(),
        &flags.to_ne_bytes(),
        &[0; 8],
        &query,
    ];

    let (family, kind) = (AddressFamily::NETLINK, SocketType::DGRAM);
    let kernel =
        net::socket_with(family, kind, SocketFlags::CLOEXEC, Some(netlink::SOCK_DIAG)).ok()?;
    net::send(&kernel, &request.concat(), SendFlags::empty()).ok()?;
    let mut answer = [0; 256];
    net::recv(&kernel, &mut answer, RecvFlags::DONTWAIT).ok()?;
    let is_found = answer[4..6] == BY_FAMILY.to_ne_bytes() && answer[20..24] == ports;
    Some(u32::from_ne_bytes(*answer[INODE_AT..].first_chunk()?))
        .filter(|inode| is_found && *inode != 0)
}

#[cfg(not(target_os = "linux"))]
fn ask_kernel(_: u16, _: u16) -> Option<u32> {
    None
}

fn search_tables(client_port: u16, server_port: u16) -> Option<u32> {
    let (local, remote) = (format!(":{client_port:04X}"), format!(":{server_port:04X}"));
    let socket_in = |table: &str| {
        std::fs::read_to_string(table).ok()?.lines().find_map(|line| {
            let fields: Vec<&str> = line.split_whitespace().collect();
            let matches = fields.get(1)?.ends_with(&local) && fields.get(2)?.ends_with(&remote);
            fields.get(9)?.parse().ok().filter(|inode| matches && *inode != 0)
        })
    };
    ["/proc/net/tcp", "/proc/net/tcp6"].into_iter().find_map(socket_in)
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn both_ways_find_the_clients_own_socket() {
        let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let client = std::net::TcpStream::connect(server.local_addr().unwrap()).unwrap();
        let (from, to) = (client.local_addr().unwrap().port(), server.local_addr().unwrap().port());
        let own = Some(rustix::fs::fstat(&client).unwrap().st_ino as u32);
        assert_eq!(search_tables(from, to), own);
        // Some sandboxes' kernels take no such question.
        assert!([own, None].contains(&ask_kernel(from, to)));
        assert_eq!(inode(to, 1), None);
    }
}
