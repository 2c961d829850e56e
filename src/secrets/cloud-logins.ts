// The variables and files that the clouds' login actions, CLIs and libraries use. Most hold no secret, but lead to one.

/** Each names a file or a directory with credentials, or with the means to obtain them. */
export const LOGIN_PATH_VARIABLES = [
  'AWS_CONFIG_FILE',
  'AWS_SHARED_CREDENTIALS_FILE',
  'AWS_WEB_IDENTITY_TOKEN_FILE',
  'AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE',
  'AWS_LOGIN_CACHE_DIRECTORY',
  'BOTO_CONFIG',
  'GOOGLE_APPLICATION_CREDENTIALS',
  'GOOGLE_GHA_CREDS_PATH',
  'GOOGLE_API_CERTIFICATE_CONFIG',
  'CLOUDSDK_CONFIG',
  'CLOUDSDK_AUTH_CREDENTIAL_FILE_OVERRIDE',
  'CLOUDSDK_AUTH_ACCESS_TOKEN_FILE',
  'AZURE_CONFIG_DIR',
  'AZD_CONFIG_DIR',
  'AZURE_FEDERATED_TOKEN_FILE',
  'AZURE_CLIENT_CERTIFICATE_PATH',
];

/** The CLIs' default directories, relative to the home directory. */
export const DEFAULT_LOGIN_DIRECTORIES = ['.aws', '.config/gcloud', '.azure', '.azd'];

/** `google-github-actions/auth` writes this file into the workspace, even if it exports no variable. */
export const WORKSPACE_LOGIN_FILE = /^gha-creds-\w+\.json$/;

/** Selects an identity, or addresses a service that issues tokens. */
const LOGIN_SELECTOR_VARIABLE =
  /^(?:AWS_(?:(?:DEFAULT_)?PROFILE|ROLE_ARN|CONTAINER_CREDENTIALS_\w+|EC2_METADATA_SERVICE_ENDPOINT)|GCE_METADATA_(?:HOST|IP|ROOT)|(?:IDENTITY|IMDS|MSI)_ENDPOINT|AZURE_POD_IDENTITY_AUTHORITY_HOST)$/;

export const isLoginVariable = (name: string): boolean =>
  LOGIN_PATH_VARIABLES.includes(name) || LOGIN_SELECTOR_VARIABLE.test(name);
