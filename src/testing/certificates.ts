import { KeyObject, webcrypto } from "node:crypto";

/** PEM text: a server's certificate and key, and the authority that signed it. */
export interface ServerTls {
  ca: string;
  cert: string;
  key: string;
}

const algorithm = { name: "ECDSA", namedCurve: "P-256", hash: "SHA-256" };
const dayMs = 86_400_000;

const newKeys = () => webcrypto.subtle.generateKey(algorithm, true, ["sign", "verify"]);
const pem = (key: webcrypto.CryptoKey) => KeyObject.from(key).export({ type: "sec1", format: "pem" }).toString();

export async function newPrivateKey(): Promise<string> {
  return pem((await newKeys()).privateKey);
}

/** A certificate for loopback from a fresh authority, whose key is dropped so that it can sign nothing else. */
export async function newServerTls(): Promise<ServerTls> {
  const x509 = await import("@peculiar/x509");
  const [caKeys, keys] = await Promise.all([newKeys(), newKeys()]);
  const common = {
    signingAlgorithm: algorithm,
    notBefore: new Date(Date.now() - dayMs),
    notAfter: new Date(Date.now() + 365 * dayMs),
  };
  const ca = await x509.X509CertificateGenerator.createSelfSigned({
    ...common,
    name: "CN=lastrites local authority",
    keys: caKeys,
    extensions: [
      new x509.BasicConstraintsExtension(true, 0, true),
      new x509.KeyUsagesExtension(x509.KeyUsageFlags.keyCertSign, true),
      await x509.SubjectKeyIdentifierExtension.create(caKeys.publicKey),
    ],
  });
  const cert = await x509.X509CertificateGenerator.create({
    ...common,
    subject: "CN=localhost",
    issuer: ca.subject,
    publicKey: keys.publicKey,
    signingKey: caKeys.privateKey,
    extensions: [
      new x509.ExtendedKeyUsageExtension([x509.ExtendedKeyUsage.serverAuth]),
      new x509.SubjectAlternativeNameExtension([
        { type: "ip", value: "127.0.0.1" },
        { type: "dns", value: "localhost" },
      ]),
      await x509.AuthorityKeyIdentifierExtension.create(caKeys.publicKey),
    ],
  });
  return { ca: `${ca.toString("pem")}\n`, cert: `${cert.toString("pem")}\n`, key: pem(keys.privateKey) };
}
