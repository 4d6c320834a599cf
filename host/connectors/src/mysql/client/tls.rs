//! What a TLS connection verifies, and whom it presents.

use std::sync::Arc;

use mysql_async::{ClientIdentity, SslOpts};
use rowferry_core::{Error, Result, error};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{Resumption, verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, ring, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};

#[derive(Debug, Clone, Copy, PartialEq, PartialOrd)]
pub enum Level {
    Off,
    Preferred,
    Required,
    VerifyCa,
    VerifyIdentity,
}

/// With the text of its PEM files.
#[derive(Clone, PartialEq)]
pub struct Tls {
    pub level: Level,
    pub authorities: Option<String>,
    /// The client's certificate and key.
    pub identity: Option<(String, String)>,
}

impl Tls {
    /// For the client's own TLS.
    pub fn options(&self) -> SslOpts {
        let bytes = |pem: &String| pem.clone().into_bytes().into();
        SslOpts::default()
            .with_root_certs(self.authorities.iter().map(bytes).collect())
            .with_disable_built_in_roots(self.authorities.is_some())
            .with_client_identity(
                self.identity.as_ref().map(|(cert, key)| ClientIdentity::new(bytes(cert), bytes(key))),
            )
            .with_danger_accept_invalid_certs(self.level < Level::VerifyCa)
            .with_danger_skip_domain_validation(self.level < Level::VerifyIdentity)
    }

    /// For the [relay](super::relay). Fails if a file does not hold what it should.
    pub fn config(&self) -> Result<Arc<ClientConfig>> {
        let mut roots = RootCertStore::empty();
        match &self.authorities {
            Some(pem) => drop(roots.add_parsable_certificates(certificates(pem, "tls_ca")?)),
            None => roots.extend(webpki_roots::TLS_SERVER_ROOTS.iter().cloned()),
        }
        // The client's provider too.
        #[allow(deprecated)]
        let provider = Arc::new(ring::default_provider());
        let verifier = Verifier { level: self.level, roots, algorithms: provider.signature_verification_algorithms };
        let builder = ClientConfig::builder_with_provider(provider.clone())
            .with_safe_default_protocol_versions()
            .map_err(Error::new)?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier));
        let mut config = match &self.identity {
            None => builder.with_no_client_auth(),
            Some((cert, key)) => {
                let chain = certificates(cert, "tls_cert")?;
                let key = PrivateKeyDer::from_pem_slice(key.as_bytes()).ok();
                let key = key.and_then(|key| provider.key_provider.load_private_key(key).ok()).ok_or_else(|| {
                    error!("tls_key must name a PEM file with the key of tls_cert, not encrypted")
                        .at_setting("tls_cert")
                })?;
                // Unlike `with_client_auth_cert`, this does not parse the certificate, which may be of version 1.
                builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(CertifiedKey::new(chain, key))))
            }
        };
        config.resumption = Resumption::disabled();
        Ok(Arc::new(config))
    }
}

fn certificates(pem: &str, key: &str) -> Result<Vec<CertificateDer<'static>>> {
    let found = CertificateDer::pem_slice_iter(pem.as_bytes()).collect::<Result<Vec<_>, _>>().ok();
    found.filter(|all| !all.is_empty()).ok_or_else(|| error!("{key} holds no certificate in PEM form").at_setting(key))
}

#[derive(Debug)]
struct Verifier {
    level: Level,
    roots: RootCertStore,
    algorithms: WebPkiSupportedAlgorithms,
}

type Verdict<T> = Result<T, rustls::Error>;

impl Verifier {
    /// A signature by a key that nobody vouches for proves nothing, and checking it would refuse every
    /// certificate of version 1.
    fn signature(&self, verify: impl FnOnce() -> Verdict<HandshakeSignatureValid>) -> Verdict<HandshakeSignatureValid> {
        if self.level < Level::VerifyCa { Ok(HandshakeSignatureValid::assertion()) } else { verify() }
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        host: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Verdict<ServerCertVerified> {
        if self.level >= Level::VerifyCa {
            let parsed = ParsedCertificate::try_from(certificate)?;
            verify_server_cert_signed_by_trust_anchor(&parsed, &self.roots, intermediates, now, self.algorithms.all)?;
            if self.level == Level::VerifyIdentity {
                verify_server_name(&parsed, host)?;
            }
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Verdict<HandshakeSignatureValid> {
        self.signature(|| verify_tls12_signature(message, certificate, signature, &self.algorithms))
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Verdict<HandshakeSignatureValid> {
        self.signature(|| verify_tls13_signature(message, certificate, signature, &self.algorithms))
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
