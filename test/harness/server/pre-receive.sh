#!/usr/bin/env bash
# Rejects the pushes that GitHub rejects, with the same messages. The server sets the HARNESS_ variables, and moves
# each "harness-reason" line into the ref's status, where GitHub reports it.
zero_id=0000000000000000000000000000000000000000
rejected=0

reject_ref() {
  echo "harness-reason $ref $1"
  rejected=1
}

report_violation() {
  printf 'error: GH013: Repository rule violations found for %s.\n\n' "$ref"
  printf '%s\n' "$@" ''
  reject_ref 'push declined due to repository rule violations'
}

check_rules() {
  while read -r branch rule pattern; do
    [ "$branch" = "$ref" ] || continue
    case $rule in
      creation) [ "$old" != $zero_id ] || report_violation '- Cannot create ref due to creations being restricted.' ;;
      deletion) [ "$new" != $zero_id ] || report_violation '- Cannot delete this branch' ;;
      update) [ "$old" = $zero_id ] || report_violation '- Cannot update this protected ref.' ;;
      pull_request) [ "$old" = $zero_id ] || report_violation '- Changes must be made through a pull request.' ;;
      required_status_checks) [ "$old" = $zero_id ] || report_violation '- Required status check is expected.' ;;
      workflows) [ "$old" = $zero_id ] || report_violation '- Required workflow is not satisfied' ;;
      non_fast_forward)
        [ "$old" = $zero_id ] || [ "$new" = $zero_id ] || git merge-base --is-ancestor "$old" "$new" ||
          report_violation '- Cannot force-push to this branch' ;;
    esac
    for commit in $commits; do
      case $rule in
        required_signatures)
          git cat-file commit "$commit" | grep -q '^gpgsig' ||
            report_violation '- Commits must have verified signatures.' '  Found 1 violation:' "  $commit" ;;
        required_linear_history)
          ! git rev-parse -q --verify "$commit^2" >/dev/null || report_violation '- This branch must not contain merge commits.' ;;
        commit_message_pattern)
          git log -1 --format=%B "$commit" | grep -qP -- "$pattern" ||
            report_violation "- Commit message must match a given regex pattern: $pattern" '  Found 1 violation:' "  $commit" ;;
      esac
    done
  done <<<"$HARNESS_RULES"
}

# A workflow file passes if some branch already has it, with the same content.
check_workflow() {
  for branch in $(git for-each-ref --format='%(objectname)' refs/heads); do
    [ "$(git rev-parse -q --verify "$branch:$path")" != "$blob" ] || return
  done
  reject_ref "refusing to allow a GitHub App to create or update workflow \`$path\` without \`workflows\` permission"
}

# Covers the files that a merge brings, which no new commit adds by itself.
check_branch_workflows() {
  [[ -z $HARNESS_MAY_CHANGE_WORKFLOWS && $ref == refs/heads/* && $old != "$zero_id" && $new != "$zero_id" ]] || return
  while IFS= read -r -d '' path; do
    blob=$(git rev-parse "$new:$path")
    check_workflow
  done < <(git diff-tree -r -z --name-only --diff-filter=d "$old" "$new" -- .github/workflows)
}

check_files() {
  local blobs=''
  while IFS= read -r -d '' entry; do
    [[ $entry == :* ]] || { commit=$entry; continue; }
    IFS= read -r -d '' path
    local fields=($entry)
    blob=${fields[${#fields[@]} - 2]}
    [[ $blob != "$zero_id" && $entry != *160000* ]] || continue
    [[ -n $HARNESS_MAY_CHANGE_WORKFLOWS || $path != .github/workflows/* ]] || check_workflow
    blobs+="$blob $commit ${path//$'\n'/ }"$'\n'
  done < <(git diff-tree --stdin --root -c -r -z <<<"$commits")
  [ -n "$blobs" ] || return

  while read -r size _ path; do
    [ "$size" -gt "$HARNESS_MAX_FILE_BYTES" ] || continue
    echo "error: File $path is $((size / 1048576)).00 MB; this exceeds GitHub's file size limit of 100.00 MB"
    echo 'error: GH001: Large files detected. You may want to try Git Large File Storage.'
    reject_ref 'pre-receive hook declined'
  done < <(printf %s "$blobs" | git cat-file --batch-check='%(objectsize) %(rest)')

  printf %s "$blobs" | git cat-file --batch='%(rest)' | LC_ALL=C grep -aqE -- "$HARNESS_SECRET_PATTERN" || return
  while read -r blob commit path; do
    line=$(git cat-file blob "$blob" | LC_ALL=C grep -anE -m 1 -- "$HARNESS_SECRET_PATTERN") || continue
    report_violation '- GITHUB PUSH PROTECTION' '    Resolve the following violations before pushing again' '' \
      '    - Push cannot contain secrets' '' '       locations:' "         - commit: $commit" "           path: $path:${line%%:*}"
  done < <(printf %s "$blobs")
}

while read -r old new ref; do
  commits=''
  [ "$new" = $zero_id ] || commits=$(git rev-list "$new" --not --all)
  check_rules
  [ -z "$commits" ] || check_files
  [ $rejected = 1 ] || check_branch_workflows
done
exit $rejected
