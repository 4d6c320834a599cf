//! The system's Kerberos, through GSSAPI (RFC 2744). The library is loaded on first use, so that neither the
//! build nor a run without Kerberos needs it.

#![allow(unsafe_code)]

use std::ffi::{CString, c_char, c_int, c_void};
use std::fs::File;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ptr::{null, null_mut};
use std::sync::{LazyLock, Mutex};

use libloading::Library;

use crate::options::Kerberos;

type Result<T> = std::result::Result<T, String>;
type Handle = *mut c_void;

const LIBRARY: &str = "libgssapi_krb5.so.2";

const CONTINUE_NEEDED: u32 = 1;
const INITIATE: c_int = 1;
const GSS_CODE: c_int = 1;
const MECHANISM_CODE: c_int = 2;
/// Mutual authentication, detection of replays and reordering, confidentiality and integrity. No delegation.
const FLAGS: u32 = 2 | 4 | 8 | 16 | 32;

/// 1.2.840.113554.1.2.2
const KERBEROS: Oid = Oid::new(b"\x2a\x86\x48\x86\xf7\x12\x01\x02\x02");
/// 1.2.840.113554.1.2.2.1: a name that is taken as written, with no look-up in DNS.
const PRINCIPAL_NAME: Oid = Oid::new(b"\x2a\x86\x48\x86\xf7\x12\x01\x02\x02\x01");

#[repr(C)]
struct Oid(u32, *const u8);

impl Oid {
    const fn new(bytes: &'static [u8]) -> Self {
        Self(bytes.len() as u32, bytes.as_ptr())
    }
}

#[repr(C)]
struct Buffer(usize, *const u8);

impl Buffer {
    const EMPTY: Self = Self(0, null());

    fn of(bytes: &[u8]) -> Self {
        Self(bytes.len(), bytes.as_ptr())
    }
}

/// `gss_key_value_set_desc`: a count, and that many keys with their values.
#[repr(C)]
struct Store(u32, *const [*const c_char; 2]);

/// Declares the functions, without their first parameter and their result: the minor and the major status.
macro_rules! api {
    ($($name:ident($($parameter:ty),*);)*) => {
        struct Api {
            $($name: unsafe extern "C" fn(&mut u32, $($parameter),*) -> u32,)*
            _library: Library,
        }

        fn load() -> std::result::Result<Api, libloading::Error> {
            // SAFETY: the library's initialisers have no preconditions, the signatures are those of gssapi.h
            // and gssapi_ext.h, and the pointers are kept with the library that they point into.
            unsafe {
                let library = Library::new(LIBRARY)?;
                Ok(Api { $($name: *library.get(stringify!($name))?,)* _library: library })
            }
        }
    };
}

api! {
    gss_import_name(&Buffer, &Oid, &mut Handle);
    gss_acquire_cred_from(Handle, u32, Handle, c_int, Option<&Store>, &mut Handle, Handle, Handle);
    gss_init_sec_context(
        Handle, &mut Handle, Handle, &Oid, u32, u32, Handle, &Buffer, Handle, &mut Buffer, Handle, Handle
    );
    gss_wrap(Handle, c_int, u32, &Buffer, &mut c_int, &mut Buffer);
    gss_unwrap(Handle, &Buffer, &mut Buffer, &mut c_int, Handle);
    gss_display_status(u32, c_int, Handle, &mut u32, &mut Buffer);
    gss_release_buffer(&mut Buffer);
    gss_release_name(&mut Handle);
    gss_release_cred(&mut Handle);
    gss_delete_sec_context(&mut Handle, Handle);
}

static API: LazyLock<Result<Api>> = LazyLock::new(|| {
    load().map_err(|error| {
        format!("cannot load {LIBRARY} ({error}); install libgssapi-krb5-2 (Debian) or krb5-libs (Red Hat)")
    })
});

impl Api {
    /// Runs a function that fills a buffer, and gives its major status and the bytes.
    fn call(&self, function: impl FnOnce(&mut u32, &mut Buffer) -> u32) -> Result<(u32, Vec<u8>)> {
        let (mut minor, mut output) = (0, Buffer::EMPTY);
        let major = function(&mut minor, &mut output);
        let bytes = self.take(output);
        match (major, minor) {
            (0 | CONTINUE_NEEDED, _) => Ok((major, bytes)),
            (_, 0) => Err(self.describe(major, GSS_CODE)),
            _ => Err(self.describe(minor, MECHANISM_CODE)),
        }
    }

    fn describe(&self, status: u32, kind: c_int) -> String {
        let mut text = Buffer::EMPTY;
        // SAFETY: any status may be asked about, and a null mechanism means the default one.
        unsafe { (self.gss_display_status)(&mut 0, status, kind, null_mut(), &mut 0, &mut text) };
        String::from_utf8_lossy(&self.take(text)).into_owned()
    }

    /// Copies and frees a buffer that the library has filled, or has left empty.
    fn take(&self, mut buffer: Buffer) -> Vec<u8> {
        if buffer.1.is_null() {
            return Vec::new();
        }
        // SAFETY: the library allocated this many bytes, and they are copied before their only release.
        unsafe {
            let bytes = std::slice::from_raw_parts(buffer.1, buffer.0).to_vec();
            (self.gss_release_buffer)(&mut 0, &mut buffer);
            bytes
        }
    }

    fn import(&self, principal: &str, name: &mut Handle) -> Result<()> {
        let text = Buffer::of(principal.as_bytes());
        // SAFETY: `text` borrows `principal`, which the library copies.
        let result = self.call(|minor, _| unsafe { (self.gss_import_name)(minor, &text, &PRINCIPAL_NAME, name) });
        result.map(drop).map_err(|cause| format!("`{principal}` is not a principal: {cause}"))
    }
}

/// The client's side of a security context. Each handle is null, or is the library's and owned by this value.
pub(crate) struct Context {
    api: &'static Api,
    client: Handle,
    service: Handle,
    credentials: Handle,
    context: Handle,
    pub is_established: bool,
}

// SAFETY: GSSAPI handles may move between threads, and every use of them takes `&mut self`.
unsafe impl Send for Context {}

impl Context {
    pub fn new(kerberos: &Kerberos, service: &str) -> Result<Self> {
        let api = API.as_ref().map_err(String::clone)?;
        let none = null_mut();
        let mut this =
            Self { api, client: none, service: none, credentials: none, context: none, is_established: false };
        api.import(service, &mut this.service)?;
        if let Some(principal) = &kerberos.principal {
            api.import(principal, &mut this.client)?;
        }
        let Some(keytab) = &kerberos.keytab else {
            this.log_in(None).map_err(|cause| format!("{cause}; run kinit, or give a keytab"))?;
            return Ok(this);
        };
        let shown = keytab.display();
        File::open(keytab).map_err(|error| format!("cannot read the keytab {shown}: {error}"))?;
        // The tickets stay in this process, in one cache for each identity, which the library renews.
        let mut identity = DefaultHasher::new();
        (keytab, &kerberos.principal).hash(&mut identity);
        let cache = c_string(format!("MEMORY:rowferry-metastore-{:x}", identity.finish()).into())?;
        let keytab = c_string([b"FILE:", keytab.as_os_str().as_encoded_bytes()].concat())?;
        let entries = [[c"client_keytab".as_ptr(), keytab.as_ptr()], [c"ccache".as_ptr(), cache.as_ptr()]];
        let whom = kerberos.principal.as_deref().unwrap_or("the keytab's principal");
        this.log_in(Some(&Store(2, entries.as_ptr())))
            .map_err(|cause| format!("cannot log in as {whom}: {cause}; `klist -k {shown}` lists whose keys it has"))?;
        Ok(this)
    }

    fn log_in(&mut self, store: Option<&Store>) -> Result<()> {
        // Two threads must not fill the same cache at once.
        static LOGIN: Mutex<()> = Mutex::new(());
        let _only_one = LOGIN.lock();
        let (api, none) = (self.api, null_mut());
        // SAFETY: the store's strings outlive the call. A null name or set of mechanisms means the default,
        // and the last two results are optional.
        let result = api.call(|minor, _| unsafe {
            (api.gss_acquire_cred_from)(minor, self.client, 0, none, INITIATE, store, &mut self.credentials, none, none)
        });
        result.map(drop)
    }

    /// Answers the server's token; the first step has none to answer.
    pub fn step(&mut self, token: &[u8]) -> Result<Vec<u8>> {
        let Self { api, credentials, context, service, .. } = self;
        let (init, input, none) = (api.gss_init_sec_context, Buffer::of(token), null_mut());
        // SAFETY: the handles are live, `input` borrows `token`, and what is null is optional.
        let (status, token) = api.call(|minor, output| unsafe {
            init(minor, *credentials, context, *service, &KERBEROS, FLAGS, 0, none, &input, none, output, none, none)
        })?;
        self.is_established = status != CONTINUE_NEEDED;
        Ok(token)
    }

    /// Signs `message`, and encrypts it if it is `secret`.
    pub fn wrap(&mut self, message: &[u8], secret: bool) -> Result<Vec<u8>> {
        let (api, input, mut encrypted) = (self.api, Buffer::of(message), 0);
        // SAFETY: the context is live or null, which the library refuses, and `input` borrows `message`.
        let (_, token) = api.call(|minor, output| unsafe {
            (api.gss_wrap)(minor, self.context, secret.into(), 0, &input, &mut encrypted, output)
        })?;
        as_agreed(token, secret, encrypted)
    }

    pub fn unwrap(&mut self, token: &[u8], secret: bool) -> Result<Vec<u8>> {
        let (api, input, mut encrypted) = (self.api, Buffer::of(token), 0);
        // SAFETY: as in `wrap`; the last result is optional.
        let (_, message) = api.call(|minor, output| unsafe {
            (api.gss_unwrap)(minor, self.context, &input, output, &mut encrypted, null_mut())
        })?;
        as_agreed(message, secret, encrypted)
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // SAFETY: each handle is released once, and these functions accept a null one.
        unsafe {
            (self.api.gss_delete_sec_context)(&mut 0, &mut self.context, null_mut());
            (self.api.gss_release_cred)(&mut 0, &mut self.credentials);
            (self.api.gss_release_name)(&mut 0, &mut self.service);
            (self.api.gss_release_name)(&mut 0, &mut self.client);
        }
    }
}

fn as_agreed(bytes: Vec<u8>, secret: bool, encrypted: c_int) -> Result<Vec<u8>> {
    if secret && encrypted == 0 { Err("a message is not encrypted, as was agreed".into()) } else { Ok(bytes) }
}

fn c_string(bytes: Vec<u8>) -> Result<CString> {
    CString::new(bytes).map_err(|error| error.to_string())
}
