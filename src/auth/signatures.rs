//! jsonwebtoken's cryptography, done by ring, which TLS needs anyway. There is no HMAC, so no public key can pass for a
//! shared secret.

use jsonwebtoken::crypto::{CryptoProvider, JwtSigner, JwtVerifier, KeyUtils};
use jsonwebtoken::errors::{self, ErrorKind};
use jsonwebtoken::signature::{Error, Signer, Verifier};
use jsonwebtoken::{Algorithm, DecodingKey, DecodingKeyKind};
use ring::rand::SystemRandom;
use ring::signature::{self as algorithms, EcdsaKeyPair, RsaPublicKeyComponents, UnparsedPublicKey};

static RING: CryptoProvider = CryptoProvider {
    signer_factory: |_, key| Ok(Box::new(Es256(key_pair(key.as_bytes())?))),
    verifier_factory: |algorithm, key| Ok(Box::new(PublicKey(*algorithm, key.clone()))),
    key_utils: KeyUtils::new_unimplemented(),
};

/// A program that embeds the broker may have a provider already, which serves as well.
pub(super) fn install() {
    if CryptoProvider::try_get_default().is_none() {
        _ = RING.install_default();
    }
}

pub(super) fn key_pair(pkcs8: &[u8]) -> errors::Result<EcdsaKeyPair> {
    EcdsaKeyPair::from_pkcs8(&algorithms::ECDSA_P256_SHA256_FIXED_SIGNING, pkcs8, &SystemRandom::new())
        .map_err(|_| ErrorKind::InvalidEcdsaKey.into())
}

struct Es256(EcdsaKeyPair);

impl Signer<Vec<u8>> for Es256 {
    fn try_sign(&self, message: &[u8]) -> Result<Vec<u8>, Error> {
        self.0.sign(&SystemRandom::new(), message).map(|signature| signature.as_ref().into()).map_err(|_| Error::new())
    }
}

impl JwtSigner for Es256 {
    fn algorithm(&self) -> Algorithm {
        Algorithm::ES256
    }
}

struct PublicKey(Algorithm, DecodingKey);

impl Verifier<Vec<u8>> for PublicKey {
    fn verify(&self, message: &[u8], signature: &Vec<u8>) -> Result<(), Error> {
        match self.1.kind() {
            DecodingKeyKind::RsaModulusExponent { n, e } => {
                let padding = match self.0 {
                    Algorithm::RS256 => &algorithms::RSA_PKCS1_2048_8192_SHA256,
                    Algorithm::RS384 => &algorithms::RSA_PKCS1_2048_8192_SHA384,
                    Algorithm::RS512 => &algorithms::RSA_PKCS1_2048_8192_SHA512,
                    Algorithm::PS256 => &algorithms::RSA_PSS_2048_8192_SHA256,
                    Algorithm::PS384 => &algorithms::RSA_PSS_2048_8192_SHA384,
                    Algorithm::PS512 => &algorithms::RSA_PSS_2048_8192_SHA512,
                    _ => return Err(Error::new()),
                };
                // Some issuers write the modulus as a signed number.
                RsaPublicKeyComponents { n: n.strip_prefix(&[0]).unwrap_or(n), e: e.as_slice() }
                    .verify(padding, message, signature)
            }
            DecodingKeyKind::SecretOrDer(point) => {
                let curve: &dyn algorithms::VerificationAlgorithm = match self.0 {
                    Algorithm::ES256 => &algorithms::ECDSA_P256_SHA256_FIXED,
                    Algorithm::ES384 => &algorithms::ECDSA_P384_SHA384_FIXED,
                    Algorithm::EdDSA => &algorithms::ED25519,
                    _ => return Err(Error::new()),
                };
                UnparsedPublicKey::new(curve, point).verify(message, signature)
            }
        }
        .map_err(|_| Error::new())
    }
}

impl JwtVerifier for PublicKey {
    fn algorithm(&self) -> Algorithm {
        self.0
    }
}
