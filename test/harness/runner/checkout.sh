#!/usr/bin/env bash
# Fake actions/checkout v6: makes a shallow clone and stores the token in a file that the clone's config includes.
set -eu
ref=${INPUT_REF:-$GITHUB_REF}
[[ $ref == refs/* ]] || ref=refs/heads/$ref
credentials=$RUNNER_TEMP/git-credentials-$GITHUB_RUN_ID.config
basic=$(printf 'x-access-token:%s' "$INPUT_TOKEN" | base64 | tr -d '\n')
echo "::add-mask::$basic"

git init -q -b main .
git remote add origin "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY"
git config gc.auto 0
git config --file "$credentials" "http.$GITHUB_SERVER_URL/.extraheader" "AUTHORIZATION: basic $basic"
git config "includeIf.gitdir:$PWD/.git.path" "$credentials"

target=refs/remotes/origin/${ref#refs/heads/}
source=$GITHUB_SHA
[ -z "$INPUT_REF" ] || source=$ref
if [ "$INPUT_DEPTH" = 0 ]; then
  git fetch -q origin '+refs/heads/*:refs/remotes/origin/*'
  git fetch -q origin "+$source:$target"
else
  git fetch -q --no-tags --depth="$INPUT_DEPTH" origin "+$source:$target"
fi
if [[ $ref == refs/heads/* ]]; then git checkout -q -B "${ref#refs/heads/}" "$target"; else git checkout -q --detach "$target"; fi

if [ "$INPUT_PERSIST" = false ]; then
  git config --remove-section "includeIf.gitdir:$PWD/.git"
  rm "$credentials"
fi
